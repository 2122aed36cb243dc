-- The steps for traces that wait for more pieces. They follow inbox.lua, and queue jobs with its functions.
local function read_trace(trace)
  local times = call('HMGET', times_key(trace), 'first', 'seen', 'last', 'bytes')
  local first = times[1] or 0
  local continued = was_ended('trace ' .. trace) and 1 or 0
  -- Format 1 had no `seen`.
  return {trace, call('HGETALL', pieces_key(trace)), first, times[2] or first, times[3] or 0, continued}, times[4] or 0
end

local function delete_trace(trace)
  call('HINCRBY', TOTALS, 'trace_bytes', 0 - (call('HGET', times_key(trace), 'bytes') or 0))
  call('DEL', pieces_key(trace), times_key(trace))
  call('ZREM', TRACES, trace)
  call('SREM', OPEN_TRACES, trace)
end

-- Reads how a trace looked when it was leased. Returns whether no closing, and also no piece, has come since.
local function read_lease()
  local trace, first, pieces = text(), number(), number()
  local current = call('ZSCORE', TRACES, trace) and tonumber(call('HGET', times_key(trace), 'first') or 0) == first
  return trace, current, current and call('HLEN', pieces_key(trace)) == pieces
end

local function checkpoint(trace, used, due, unchanged)
  local bytes = 0
  for _, id in ipairs(used) do
    bytes = bytes + call('HSTRLEN', pieces_key(trace), id)
    call('HDEL', pieces_key(trace), id)
  end
  call('HINCRBY', times_key(trace), 'bytes', 0 - bytes)
  call('HINCRBY', TOTALS, 'trace_bytes', 0 - bytes)
  if call('EXISTS', pieces_key(trace)) == 0 then return delete_trace(trace) end
  call('HSETNX', times_key(trace), 'seen', call('HGET', times_key(trace), 'first') or now)
  call('HSET', times_key(trace), 'first', due - max_wait)
  if unchanged then call('ZADD', TRACES, due, trace) end
end

local function read_list()
  local list = {}
  for index = 1, number() do list[index] = text() end
  return list
end

function steps.lease_traces()
  read_timing()
  local limit, deadline, traces, bytes = text(), text(), {}, 0
  for index, trace in ipairs(call('ZRANGEBYSCORE', TRACES, '-inf', now, 'LIMIT', 0, limit)) do
    if bytes >= LEASED_BYTES then break end
    even_when_full()
    call('ZADD', TRACES, deadline, trace)
    local found, size = read_trace(trace)
    traces[index], bytes = found, bytes + size
  end
  return traces
end

function steps.close_traces()
  even_when_full()
  read_timing()
  local duplicates, applied = 0, {}
  while more() do
    local trace, current, unchanged = read_lease()
    local due, used, ended = number(), read_list(), read_list()
    local applies = unchanged or (due and current)
    duplicates = duplicates + select(2, enqueue_jobs(applies))
    if applies then
      for _, key in ipairs(ended) do
        if call('HEXISTS', PLACES, key) == 0 then mark_ended(key) end
      end
      if due then checkpoint(trace, used, due, unchanged) else delete_trace(trace) end
    end
    applied[#applied + 1] = applies and 1 or 0
  end
  return {{duplicates, 0, depth()}, applied}
end

function steps.defer_traces()
  even_when_full()
  while more() do
    local trace, _, unchanged = read_lease()
    local due = text()
    if unchanged then call('ZADD', TRACES, due, trace) end
  end
end

function steps.scan_traces()
  read_timing()
  local found, traces = call('ZSCAN', TRACES, text(), 'COUNT', 50), {}
  for index = 1, #found[2], 2 do traces[#traces + 1] = read_trace(found[2][index]) end
  return {found[1], traces}
end
