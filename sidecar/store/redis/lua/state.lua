-- The steps of expiring collections, counters, label slots and the ledger. docs/stored-format.md lists the keys.
local COLLECTIONS, JOURNAL, REVISION, LEADER = P .. 'shelves', P .. 'journal', P .. 'revision', P .. 'leader'
local function index_key(collection) return P .. 'shelf:' .. collection end
local function value_key(collection, name) return P .. 'kept:' .. #collection .. ':' .. collection .. name end
local function folder_key(folder) return P .. 'folder:' .. folder end

local function delete_value(collection, name)
  call('ZREM', index_key(collection), name)
  return call('DEL', value_key(collection, name))
end

local function live_value(collection, name, now)
  local expires = call('ZSCORE', index_key(collection), name)
  return expires and tonumber(expires) > now and call('GET', value_key(collection, name))
end

function steps.open()
  -- A command from Redis 6.2 is tried, because hosted servers may hide their version.
  local probe = redis.pcall('ZRANDMEMBER', P .. 'nothing')
  if type(probe) == 'table' and probe.err then
    return redis.error_reply(probe.err:match('^MASTERDOWN.*') or 'OLDSERVER below 6.2')
  end
  local settings, version, salt = P .. 'settings', text(), text()
  if call('EXISTS', settings) == 0 then call('HSET', settings, 'format', version, 'salt', salt) end
  if format == 1 then call('HSET', settings, 'format', 2) end
  local found = call('HMGET', settings, 'format', 'salt')
  return {found[1], found[2], format == 1 and 1 or 0}
end

function steps.put()
  even_when_full()
  local now, capacities = number(), {}
  while more() do
    local collection, name, value, expires, capacity = text(), text(), text(), number(), number()
    local job = text()
    if job == '' or call('HEXISTS', P .. 'jobs:place', job) == 1 then
      call('SET', value_key(collection, name), value, 'PX', millis(expires - now))
      call('ZADD', index_key(collection), expires, name)
      capacities[collection] = capacity
    end
  end
  for collection, capacity in pairs(capacities) do
    local index = index_key(collection)
    for _, name in ipairs(call('ZRANGE', index, 0, -capacity - 1)) do delete_value(collection, name) end
    local last = call('ZRANGE', index, -1, -1, 'WITHSCORES')[2] or now
    call('PEXPIRE', index, millis(last - now))
    call('ZADD', COLLECTIONS, last, collection)
  end
end

function steps.fetch()
  local now, values = number(), {}
  while more() do
    local collection, name = text(), text()
    values[#values + 1] = live_value(collection, name, now)
  end
  return values
end

function steps.list_latest()
  local collection, limit, now, found = text(), text(), text(), {}
  for _, name in ipairs(call('ZREVRANGEBYSCORE', index_key(collection), '+inf', '(' .. now, 'LIMIT', 0, limit)) do
    local value = call('GET', value_key(collection, name))
    if value then found[#found + 1] = {name, value} end
  end
  return found
end

function steps.discard()
  local collection_prefix, name_prefix, count = text(), text(), 0
  for _, collection in ipairs(call('ZRANGE', COLLECTIONS, 0, -1)) do
    if starts(collection, collection_prefix) then
      for _, name in ipairs(call('ZRANGE', index_key(collection), 0, -1)) do
        if starts(name, name_prefix) then count = count + delete_value(collection, name) end
      end
      if call('EXISTS', index_key(collection)) == 0 then call('ZREM', COLLECTIONS, collection) end
    end
  end
  return count
end

function steps.delete()
  local collection, count = text(), 0
  while more() do count = count + delete_value(collection, text()) end
  return count
end

function steps.sweep()
  local now = text()
  for _, collection in ipairs(call('ZRANGE', COLLECTIONS, 0, -1)) do call('ZREMRANGEBYSCORE', index_key(collection), '-inf', now) end
  call('ZREMRANGEBYSCORE', COLLECTIONS, '-inf', now)
end

function steps.increment()
  even_when_full()
  local group, lifetime, values = P .. 'counters:' .. text(), number(), {}
  while more() do values[#values + 1] = call('HINCRBY', group, text(), text()) end
  call('PEXPIRE', group, millis(lifetime))
  return values
end

function steps.reserve_labels()
  local group, capacity, now, idle, reserved = P .. 'group:' .. text(), number(), number(), number(), {}
  call('ZREMRANGEBYSCORE', group, '-inf', now - idle)
  while more() do
    local name = text()
    local fits = call('ZSCORE', group, name) or call('ZCARD', group) < capacity
    if fits then call('ZADD', group, now, name) end
    reserved[#reserved + 1] = fits and 1 or 0
  end
  return reserved
end

function steps.release_labels()
  local group, prefix = P .. 'group:' .. text(), text()
  for _, name in ipairs(call('ZRANGE', group, 0, -1)) do
    if starts(name, prefix) then call('ZREM', group, name) end
  end
end

function steps.acquire_leader_lease()
  even_when_full()
  local holder, now, deadline = text(), number(), text()
  local lease = call('HMGET', LEADER, 'holder', 'until')
  if lease[1] and lease[1] ~= holder and tonumber(lease[2]) > now then return 0 end
  call('HSET', LEADER, 'holder', holder, 'until', deadline)
  return 1
end

function steps.read_journal()
  local limit, entries, position = number(), {}, ''
  if limit > 0 then
    for index, item in ipairs(call('XRANGE', JOURNAL, '-', '+', 'COUNT', limit)) do
      position, entries[index] = item[1], item[2][2]
    end
  end
  return {call('GET', REVISION) or '', entries, position}
end

local function write_documents()
  while more() do
    local folder, name, present, value = folder_key(text()), text(), text(), text()
    if present == '1' then call('HSET', folder, name, value) else call('HDEL', folder, name) end
  end
end

function steps.commit()
  even_when_full()
  local expected, revision, position = text(), text(), text()
  if (call('GET', REVISION) or '') ~= expected then return 0 end
  if position ~= '' then
    -- A crash may have taken back entries that were read. They will be journalled again.
    if call('XDEL', JOURNAL, position) == 0 then return 0 end
    call('XTRIM', JOURNAL, 'MINID', position)
  end
  write_documents()
  call('SET', REVISION, revision)
  return 1
end

function steps.write_if()
  even_when_full()
  local folder, name, present, expected = folder_key(text()), text(), text(), text()
  if call('HGET', folder, name) ~= (present == '1' and expected) then return 0 end
  write_documents()
  return 1
end

function steps.read()
  local values = {}
  while more() do values[#values + 1] = call('HGET', folder_key(text()), text()) end
  return values
end
