-- The steps of the index. A stored value starts with its size and its terms, so that it can be taken out again.
-- The hash's empty field holds the group's bytes, and each member of TERMS is a term followed by a key.
-- ORDER has the keys in order, and OWNERS the bytes of each owner.
local VALUES, TERMS, EXPIRY, ORDER, OWNERS

local function read_group()
  local group = P .. 'index:' .. text()
  VALUES, TERMS, EXPIRY = group .. ':values', group .. ':terms', group .. ':expiry'
  ORDER, OWNERS = group .. ':order', group .. ':owners'
end

local function count_bytes(key, size)
  local owner = key:sub(1, OWNER_BYTES)
  call('HINCRBY', VALUES, '', size)
  if tonumber(call('ZINCRBY', OWNERS, size, owner)) <= 0 then call('ZREM', OWNERS, owner) end
end

local function remove(key)
  call('ZREM', EXPIRY, key)
  call('ZREM', ORDER, key)
  local stored = call('HGET', VALUES, key)
  if not stored then return 0 end
  local size, terms = struct.unpack('>I4Bc0', stored)
  for start = 1, #terms, TERM_BYTES do call('ZREM', TERMS, terms:sub(start, start + TERM_BYTES - 1) .. key) end
  call('HDEL', VALUES, key)
  count_bytes(key, -size)
  return 1
end

function steps.index()
  read_group()
  local max_bytes, now, most = number(), number(), number()
  -- If Redis has evicted one of the keys, what is left could never be deleted.
  local keys, count = {VALUES, TERMS, EXPIRY, ORDER, OWNERS}, math.max(call('HLEN', VALUES) - 1, 0)
  if count ~= call('ZCARD', EXPIRY) or count ~= call('ZCARD', ORDER) or call('EXISTS', OWNERS) ~= math.min(count, 1) then
    call('UNLINK', unpack(keys))
  end
  while more() do
    local key, terms, value, expires, size = text(), text(), text(), text(), number()
    if call('HEXISTS', VALUES, key) == 1 then remove(key) end
    call('HSET', VALUES, key, struct.pack('>I4B', size, #terms) .. terms .. value)
    count_bytes(key, size)
    call('ZADD', EXPIRY, expires, key)
    call('ZADD', ORDER, 0, key)
    for start = 1, #terms, TERM_BYTES do call('ZADD', TERMS, 0, terms:sub(start, start + TERM_BYTES - 1) .. key) end
  end
  local deleted = 0
  while deleted < most do
    local first = call('ZRANGE', EXPIRY, 0, 0, 'WITHSCORES')
    if not first[1] then
      call('UNLINK', unpack(keys))
      return deleted
    end
    if tonumber(first[2]) > now then
      if tonumber(call('HGET', VALUES, '')) <= max_bytes then break end
      first = call('ZRANGEBYLEX', ORDER, '[' .. call('ZRANGE', OWNERS, -1, -1)[1], '+', 'LIMIT', 0, 1)
    end
    remove(first[1])
    deleted = deleted + 1
  end
  -- The group goes even if no replica runs any more.
  local lifetime = millis((call('ZRANGE', EXPIRY, -1, -1, 'WITHSCORES')[2] or now) - now)
  for _, key in ipairs(keys) do call('PEXPIRE', key, lifetime) end
  return deleted
end

function steps.search()
  read_group()
  local limit, now, found = number(), number(), {}
  while more() do
    local query, values = text(), {}
    local last = '[' .. query .. string.rep('\255', MAX_KEY_BYTES)
    for _, member in ipairs(call('ZREVRANGEBYLEX', TERMS, last, '[' .. query, 'LIMIT', 0, limit)) do
      local key = member:sub(TERM_BYTES + 1)
      local stored = tonumber(call('ZSCORE', EXPIRY, key) or 0) > now and call('HGET', VALUES, key)
      if stored then values[#values + 1] = stored:sub(6 + stored:byte(5)) end
    end
    found[#found + 1] = values
  end
  return found
end

function steps.unindex()
  read_group()
  local prefix, count = text(), 0
  local page = call('ZSCAN', EXPIRY, text(), 'COUNT', 2000)
  for place = 1, #page[2], 2 do
    if starts(page[2][place], prefix) then count = count + remove(page[2][place]) end
  end
  return {page[1], count}
end
