-- The steps of the inbox. In the stored keys, a series queue is a `lane` and a duplicate key a `twin`.
-- docs/stored-format.md lists the keys.
local DAY = 86400
local BODIES, PLACES, LEASED, TOTALS = P .. 'jobs:body', P .. 'jobs:place', P .. 'jobs:leased', P .. 'totals'
local FRESH, BACKLOG = P .. 'lanes:fresh', P .. 'lanes:backlog'
local PAUSED, LENGTHS, TRACES = P .. 'lanes:resting', P .. 'lanes:length', P .. 'traces'
local BYTES = P .. 'lanes:bytes'
local OPEN_TRACES = P .. 'traces:open'
local function queue_key(queue) return P .. 'lane:' .. queue end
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

local function add_to_rotation(queue)
  if not call('ZSCORE', PAUSED, queue) and not call('ZSCORE', FRESH, queue) then
    call('ZADD', FRESH, next_turn(), queue)
  end
end

local function put_in_queue(key, time, queue)
  call('ZINCRBY', LENGTHS, call('ZADD', queue_key(queue), time, key), queue)
  add_to_rotation(queue)
end

local function take_from_queue(key, queue)
  if call('ZREM', queue_key(queue), key) == 1 and tonumber(call('ZINCRBY', LENGTHS, -1, queue)) <= 0 then
    call('ZREM', LENGTHS, queue)
  end
end

local function hand_out(key, deadline)
  local time, queue = place_of(key)
  take_from_queue(key, queue)
  call('ZADD', LEASED, deadline, key)
  return {key, queue, time, call('HGET', BODIES, key) or ''}
end

local function put_back(key)
  if call('ZREM', LEASED, key) == 0 then return nil end
  local time, queue = place_of(key)
  put_in_queue(key, time, queue)
  return queue
end

local function add_bytes(queue, bytes)
  call('HINCRBY', TOTALS, 'job_bytes', bytes)
  if call('HINCRBY', BYTES, queue, bytes) <= 0 then call('HDEL', BYTES, queue) end
end

local function remove_job(key)
  local _, queue = place_of(key)
  if not queue then return end
  if call('ZREM', LEASED, key) == 0 then take_from_queue(key, queue) end
  add_bytes(queue, 0 - call('HSTRLEN', BODIES, key))
  call('HDEL', BODIES, key)
  call('HDEL', PLACES, key)
end

local function is_duplicate_answer(duplicate_key, time)
  if duplicate_key == '' then return false end
  local key = P .. 'twin:' .. duplicate_key
  if call('ZCOUNT', key, time - DUPLICATE_WITHIN, time + DUPLICATE_WITHIN) > 0 then return true end
  call('ZADD', key, time, time)
  call('ZREMRANGEBYRANK', key, 0, -100)
  call('PEXPIRE', key, millis(DUPLICATE_MEMORY))
  return false
end

-- Reads a count and that many jobs. Returns the count, and how many were duplicates.
local function enqueue_jobs(wanted)
  local count, duplicates = number(), 0
  for _ = 1, count do
    local key, queue, priority, body, duplicate_key, time = text(), text(), text(), text(), text(), text()
    if wanted then
      if call('HEXISTS', PLACES, key) == 1 or was_ended(key) or is_duplicate_answer(duplicate_key, time) then
        duplicates = duplicates + 1
      else
        call('HSET', BODIES, key, body)
        call('HSET', PLACES, key, priority .. ' ' .. queue)
        add_bytes(queue, #body)
        put_in_queue(key, priority, queue)
      end
    end
  end
  return count, duplicates
end

steps.depth = depth

function steps.accept()
  read_timing()
  local writer = P .. 'writer:' .. text()
  local serial = call('INCR', writer)
  call('PEXPIRE', writer, millis(WRITER_MEMORY))
  local _, duplicates = enqueue_jobs(true)
  while more() do
    local trace, id, body, time = text(), text(), text(), text()
    if call('HSETNX', pieces_key(trace), id, body) == 1 then
      local times = call('HMGET', times_key(trace), 'first', 'last', 'bytes')
      local first, last = tonumber(times[1]) or now, math.max(time, times[2] or time)
      call('HSET', times_key(trace), 'first', first, 'seen', now, 'last', last, 'bytes', (times[3] or 0) + #body)
      call('HINCRBY', TOTALS, 'trace_bytes', #body)
      call('ZADD', TRACES, math.min(now + settle, first + max_wait), trace)
      if not times[1] then call('SADD', OPEN_TRACES, trace) end
    end
  end
  return {duplicates, serial, depth()}
end

function steps.lease()
  even_when_full()
  local limit, at, deadline = number(), number(), text()
  for _, key in ipairs(call('ZRANGEBYSCORE', LEASED, '-inf', at)) do put_back(key) end
  for _, queue in ipairs(call('ZRANGEBYSCORE', PAUSED, '-inf', at)) do
    call('ZREM', PAUSED, queue)
    add_to_rotation(queue)
  end
  local jobs = {}
  for _, rotation in ipairs({FRESH, BACKLOG}) do
    while #jobs < limit do
      local queue = call('ZRANGE', rotation, 0, 0)[1]
      if not queue then break end
      local newest = call('ZRANGE', queue_key(queue), -1, -1, 'WITHSCORES')
      if not newest[1] then
        call('ZREM', rotation, queue)
      elseif rotation == FRESH and tonumber(newest[2]) < at - FRESH_FOR then
        call('ZREM', FRESH, queue)
        call('ZADD', BACKLOG, 'NX', next_turn(), queue)
      else
        jobs[#jobs + 1] = hand_out(newest[1], deadline)
        call('ZADD', rotation, next_turn(), queue)
      end
    end
  end
  return jobs
end

function steps.lease_at_random()
  even_when_full()
  local deadline, jobs = text(), {}
  while more() do
    local queue, count = text(), text()
    for _, key in ipairs(call('ZRANDMEMBER', queue_key(queue), count)) do jobs[#jobs + 1] = hand_out(key, deadline) end
  end
  return jobs
end

function steps.rewrite()
  even_when_full()
  while more() do
    local key, body = text(), text()
    local _, queue = place_of(key)
    if queue then
      add_bytes(queue, #body - call('HSTRLEN', BODIES, key))
      call('HSET', BODIES, key, body)
    end
  end
end

function steps.queue_sizes()
  local sizes, seen = {}, {}
  for _, queues in ipairs({call('ZRANGE', LENGTHS, 0, -1), call('HKEYS', BYTES)}) do
    for _, queue in ipairs(queues) do
      if not seen[queue] then
        seen[queue] = true
        local waiting = call('ZCARD', queue_key(queue))
        -- Jobs that were queued in format 1 are not in BYTES, and count as one byte each.
        sizes[#sizes + 1] = {queue, waiting, tonumber(call('HGET', BYTES, queue)) or waiting}
      end
    end
  end
  return sizes
end

function steps.renew()
  even_when_full()
  local deadline = text()
  while more() do call('ZADD', LEASED, 'XX', deadline, text()) end
end

function steps.release()
  even_when_full()
  local paused_until = number()
  while more() do
    local queue = put_back(text())
    if queue and paused_until > 0 then
      call('ZADD', PAUSED, paused_until, queue)
      call('ZREM', FRESH, queue)
      call('ZREM', BACKLOG, queue)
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

function steps.ended()
  read_timing()
  local ended = {}
  while more() do
    local key = text()
    if was_ended(key) then ended[#ended + 1] = key end
  end
  return ended
end

local function drop(key)
  mark_ended(key)
  remove_job(key)
end

function steps.scan_jobs()
  local prefix, bodies = text(), {}
  local found = call('HSCAN', PLACES, text(), 'COUNT', 200)
  for index = 1, #found[2], 2 do
    local key = found[2][index]
    if starts(select(2, place_of(key)), prefix) then bodies[#bodies + 1] = {key, call('HGET', BODIES, key) or ''} end
  end
  return {found[1], bodies}
end

function steps.drop_jobs()
  even_when_full()
  read_timing()
  local dropped = 0
  while more() do
    local key = text()
    dropped = dropped + call('HEXISTS', PLACES, key)
    drop(key)
  end
  return dropped
end

function steps.drop_queues()
  even_when_full()
  read_timing()
  local prefix, before = text(), call('HLEN', PLACES)
  for _, key in ipairs(call('ZRANGE', LEASED, 0, -1)) do
    if starts(select(2, place_of(key)), prefix) then drop(key) end
  end
  for _, queue in ipairs(call('ZRANGE', LENGTHS, 0, -1)) do
    if starts(queue, prefix) then
      for _, key in ipairs(call('ZRANGE', queue_key(queue), 0, -1)) do drop(key) end
    end
  end
  for _, rotation in ipairs({FRESH, BACKLOG, PAUSED}) do
    for _, queue in ipairs(call('ZRANGE', rotation, 0, -1)) do
      if starts(queue, prefix) then call('ZREM', rotation, queue) end
    end
  end
  return before - call('HLEN', PLACES)
end
