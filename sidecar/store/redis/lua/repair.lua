-- Rebuilds the inbox's indexes after Redis has evicted a key or someone has deleted one. It follows inbox.lua.
local function is_set(key, member) return call('ZSCORE', key, member) end

local function jobs_are_whole(jobs, bytes)
  local indexed, lengths = call('ZCARD', LEASED), call('ZRANGE', LENGTHS, 0, -1, 'WITHSCORES')
  for index = 1, #lengths, 2 do
    local queue, length = lengths[index], tonumber(lengths[index + 1])
    if call('ZCARD', queue_key(queue)) ~= length then return false end
    if not (is_set(FRESH, queue) or is_set(BACKLOG, queue) or is_set(PAUSED, queue)) then return false end
    indexed = indexed + length
  end
  for _, size in ipairs(call('HVALS', BYTES)) do bytes = bytes - size end
  return indexed == jobs and call('HLEN', PLACES) == jobs and bytes == 0
end

local function rebuild_jobs()
  for _, queue in ipairs(call('ZRANGE', LENGTHS, 0, -1)) do
    local waiting = call('ZRANGE', queue_key(queue), 0, -1, 'WITHSCORES')
    for index = 1, #waiting, 2 do call('HSETNX', PLACES, waiting[index], waiting[index + 1] .. ' ' .. queue) end
  end
  -- A job whose series is lost is still judged. One whose body is lost ends as unreadable.
  for _, key in ipairs(call('HKEYS', BODIES)) do call('HSETNX', PLACES, key, now .. ' ' .. OVERFLOW_QUEUE) end
  for _, key in ipairs(call('ZRANGE', LEASED, 0, -1)) do
    if not place_of(key) then call('ZREM', LEASED, key) end
  end
  call('DEL', LENGTHS, BYTES, FRESH, BACKLOG)
  call('HSET', TOTALS, 'job_bytes', 0)
  local emptied = {}
  for _, key in ipairs(call('HKEYS', PLACES)) do
    local priority, queue = place_of(key)
    if not emptied[queue] then emptied[queue] = call('DEL', queue_key(queue)) end
    call('HSETNX', BODIES, key, '')
    add_bytes(queue, call('HSTRLEN', BODIES, key))
    if not is_set(LEASED, key) then put_in_queue(key, priority, queue) end
  end
end

-- Traces are listed twice, so that their text is not left behind for ever when one list is lost.
local function rebuild_traces()
  for _, trace in ipairs(call('SMEMBERS', OPEN_TRACES)) do call('ZADD', TRACES, 'NX', now, trace) end
  local bytes = 0
  for _, trace in ipairs(call('ZRANGE', TRACES, 0, -1)) do
    call('SADD', OPEN_TRACES, trace)
    bytes = bytes + (call('HGET', times_key(trace), 'bytes') or 0)
  end
  call('HSET', TOTALS, 'trace_bytes', bytes)
end

function steps.repair()
  even_when_full()
  now = number()
  local jobs, job_bytes, traces, trace_bytes = unpack(depth())
  local whole_jobs = jobs_are_whole(jobs, job_bytes)
  -- A wrong count of the traces' bytes shows at the latest when none is left.
  local whole_traces = call('SCARD', OPEN_TRACES) == traces and trace_bytes >= 0 and (traces > 0 or trace_bytes == 0)
  if not whole_jobs then rebuild_jobs() end
  if not whole_traces then rebuild_traces() end
  return whole_jobs and whole_traces and 0 or 1
end
