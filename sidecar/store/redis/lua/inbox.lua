-- The inbox's steps. The layout is in docs/architecture.md.
local DAY = 86400
local BODIES, PLACES, LEASED, TOTALS = P .. 'jobs:body', P .. 'jobs:place', P .. 'jobs:leased', P .. 'totals'
local FRESH, BACKLOG = P .. 'lanes:fresh', P .. 'lanes:backlog'
local RESTING, LENGTHS, TRACES = P .. 'lanes:resting', P .. 'lanes:length', P .. 'traces'
local function lane_key(lane) return P .. 'lane:' .. lane end
local function pieces_key(trace) return P .. 'trace:' .. trace end
local function times_key(trace) return P .. 'trace-times:' .. trace end

local now, horizon, settle, max_wait
local function read_timing() now, horizon, settle, max_wait = number(), number() + CLOCK_SLACK, number(), number() end

-- Ended keys sit in many small hashes for each day, which Redis packs into a fifth of the room of one key each.
local function was_ended(key)
  local hash = redis.sha1hex(key)
  for day = math.floor((now + CLOCK_SLACK) / DAY), math.floor((now - horizon) / DAY), -1 do
    if call('HEXISTS', P .. 'once:' .. day .. ':' .. hash:sub(1, 4), hash:sub(5, 22)) == 1 then return true end
  end
  return false
end

local function mark_ended(key)
  local hash, day = redis.sha1hex(key), math.floor(now / DAY)
  local bucket = P .. 'once:' .. day .. ':' .. hash:sub(1, 4)
  call('HSET', bucket, hash:sub(5, 22), '')
  call('PEXPIRE', bucket, millis((day + 1) * DAY + horizon - now))
end

local function depth()
  local bytes = call('HMGET', TOTALS, 'job_bytes', 'trace_bytes')
  return {call('HLEN', BODIES), tonumber(bytes[1]) or 0, call('ZCARD', TRACES), tonumber(bytes[2]) or 0}
end

local function next_turn() return call('HINCRBY', TOTALS, 'turn', 1) end
local function place_of(key) return (call('HGET', PLACES, key) or ''):match('^(%S+) (.*)$') end

local function enlist(lane)
  if not call('ZSCORE', RESTING, lane) and not call('ZSCORE', FRESH, lane) then
    call('ZADD', FRESH, next_turn(), lane)
  end
end

local function put_in_lane(key, time, lane)
  call('ZINCRBY', LENGTHS, call('ZADD', lane_key(lane), time, key), lane)
  enlist(lane)
end

local function take_from_lane(key, lane)
  if call('ZREM', lane_key(lane), key) == 1 and tonumber(call('ZINCRBY', LENGTHS, -1, lane)) <= 0 then
    call('ZREM', LENGTHS, lane)
  end
end

local function hand_out(key, deadline)
  local time, lane = place_of(key)
  take_from_lane(key, lane)
  call('ZADD', LEASED, deadline, key)
  return {key, lane, time, call('HGET', BODIES, key)}
end

local function put_back(key)
  if call('ZREM', LEASED, key) == 0 then return nil end
  local time, lane = place_of(key)
  put_in_lane(key, time, lane)
  return lane
end

local function remove_job(key)
  local _, lane = place_of(key)
  if not lane then return end
  if call('ZREM', LEASED, key) == 0 then take_from_lane(key, lane) end
  call('HINCRBY', TOTALS, 'job_bytes', 0 - call('HSTRLEN', BODIES, key))
  call('HDEL', BODIES, key)
  call('HDEL', PLACES, key)
end

local function has_twin(twin, time)
  if twin == '' then return false end
  local key = P .. 'twin:' .. twin
  if call('ZCOUNT', key, time - TWIN_WITHIN, time + TWIN_WITHIN) > 0 then return true end
  call('ZADD', key, time, time)
  call('ZREMRANGEBYRANK', key, 0, -100)
  call('PEXPIRE', key, millis(TWIN_MEMORY))
  return false
end

-- Reads a count and that many jobs. Returns the count, and how many were duplicates.
local function queue_jobs(wanted)
  local count, duplicates = number(), 0
  for _ = 1, count do
    local key, lane, time, body, twin = text(), text(), text(), text(), text()
    if wanted then
      if call('HEXISTS', PLACES, key) == 1 or was_ended(key) or has_twin(twin, time) then
        duplicates = duplicates + 1
      else
        call('HSET', BODIES, key, body)
        call('HSET', PLACES, key, time .. ' ' .. lane)
        call('HINCRBY', TOTALS, 'job_bytes', #body)
        put_in_lane(key, time, lane)
      end
    end
  end
  return count, duplicates
end

local steps = {depth = depth}

function steps.accept()
  read_timing()
  local writer = P .. 'writer:' .. text()
  local serial = call('INCR', writer)
  call('PEXPIRE', writer, millis(WRITER_MEMORY))
  local _, duplicates = queue_jobs(true)
  local late = 0
  while more() do
    local trace, id, body, time = text(), text(), text(), text()
    local times = call('HMGET', times_key(trace), 'first', 'last')
    if not times[1] and was_ended('trace ' .. trace) then
      late = late + 1
    elseif call('HSETNX', pieces_key(trace), id, body) == 1 then
      local first = tonumber(times[1]) or now
      call('HSET', times_key(trace), 'first', first, 'last', math.max(time, times[2] or time))
      call('HINCRBY', times_key(trace), 'bytes', #body)
      call('HINCRBY', TOTALS, 'trace_bytes', #body)
      call('ZADD', TRACES, math.min(now + settle, first + max_wait), trace)
    end
  end
  return {duplicates, late, serial, depth()}
end

function steps.lease_traces()
  local limit, at, deadline = text(), text(), text()
  local traces = {}
  for index, trace in ipairs(call('ZRANGEBYSCORE', TRACES, '-inf', at, 'LIMIT', 0, limit)) do
    even_when_full()
    call('ZADD', TRACES, deadline, trace)
    local times = call('HMGET', times_key(trace), 'first', 'last')
    traces[index] = {trace, call('HVALS', pieces_key(trace)), times[1], times[2]}
  end
  return traces
end

function steps.close_traces()
  even_when_full()
  read_timing()
  local duplicates = 0
  while more() do
    local trace, pieces = text(), number()
    local unchanged = call('HLEN', pieces_key(trace)) == pieces
    local count, repeated = queue_jobs(unchanged)
    duplicates = duplicates + repeated
    if unchanged then
      call('HINCRBY', TOTALS, 'trace_bytes', 0 - call('HGET', times_key(trace), 'bytes'))
      call('DEL', pieces_key(trace), times_key(trace))
      call('ZREM', TRACES, trace)
      if count > 0 then mark_ended('trace ' .. trace) end
    end
  end
  return {duplicates, 0, 0, depth()}
end

function steps.defer_traces()
  even_when_full()
  while more() do
    local trace, pieces, due = text(), number(), text()
    if call('HLEN', pieces_key(trace)) == pieces then call('ZADD', TRACES, due, trace) end
  end
end

function steps.lease()
  even_when_full()
  local limit, at, deadline = number(), number(), text()
  for _, key in ipairs(call('ZRANGEBYSCORE', LEASED, '-inf', at)) do put_back(key) end
  for _, lane in ipairs(call('ZRANGEBYSCORE', RESTING, '-inf', at)) do
    call('ZREM', RESTING, lane)
    enlist(lane)
  end
  local jobs = {}
  for _, queue in ipairs({FRESH, BACKLOG}) do
    while #jobs < limit do
      local lane = call('ZRANGE', queue, 0, 0)[1]
      if not lane then break end
      local newest = call('ZRANGE', lane_key(lane), -1, -1, 'WITHSCORES')
      if not newest[1] then
        call('ZREM', queue, lane)
      elseif queue == FRESH and tonumber(newest[2]) < at - FRESH_FOR then
        call('ZREM', FRESH, lane)
        call('ZADD', BACKLOG, 'NX', next_turn(), lane)
      else
        jobs[#jobs + 1] = hand_out(newest[1], deadline)
        call('ZADD', queue, next_turn(), lane)
      end
    end
  end
  return jobs
end

function steps.lease_surplus()
  even_when_full()
  local count, deadline, jobs = number(), text(), {}
  for index = 1, count do
    local longest = call('ZRANGE', LENGTHS, -1, -1)[1]
    if not longest then break end
    jobs[index] = hand_out(call('ZRANDMEMBER', lane_key(longest)), deadline)
  end
  return jobs
end

function steps.renew()
  even_when_full()
  local deadline = text()
  while more() do call('ZADD', LEASED, 'XX', deadline, text()) end
end

function steps.release()
  even_when_full()
  local rest_until = number()
  while more() do
    local lane = put_back(text())
    if lane and rest_until > 0 then
      call('ZADD', RESTING, rest_until, lane)
      call('ZREM', FRESH, lane)
      call('ZREM', BACKLOG, lane)
    end
  end
end

function steps.finish()
  even_when_full()
  read_timing()
  local ended = {}
  while more() do
    local key, entry = text(), text()
    local first = not was_ended(key)
    if first then
      mark_ended(key)
      call('XADD', P .. 'journal', '*', 'e', entry)
    end
    remove_job(key)
    ended[#ended + 1] = first and 1 or 0
  end
  return ended
end

function steps.drop_lanes()
  even_when_full()
  read_timing()
  local prefix, dropped = text(), 0
  local function drop(key)
    mark_ended(key)
    remove_job(key)
    dropped = dropped + 1
  end
  for _, key in ipairs(call('ZRANGE', LEASED, 0, -1)) do
    if starts(select(2, place_of(key)), prefix) then drop(key) end
  end
  for _, lane in ipairs(call('ZRANGE', LENGTHS, 0, -1)) do
    if starts(lane, prefix) then
      for _, key in ipairs(call('ZRANGE', lane_key(lane), 0, -1)) do drop(key) end
    end
  end
  for _, queue in ipairs({FRESH, BACKLOG, RESTING}) do
    for _, lane in ipairs(call('ZRANGE', queue, 0, -1)) do
      if starts(lane, prefix) then call('ZREM', queue, lane) end
    end
  end
  return dropped
end

return steps[text()]()
