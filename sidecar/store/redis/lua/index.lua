-- The steps of the index. A stored value starts with its size and its terms, so that it can be taken out again.
-- The hash's empty field holds the group's bytes, and each member of TERMS is a term followed by a key.
local VALUES, TERMS, EXPIRY

local function read_group()
  local group = P .. 'index:' .. text()
  VALUES, TERMS, EXPIRY = group .. ':values', group .. ':terms', group .. ':expiry'
end

local function remove(key)
  call('ZREM', EXPIRY, key)
  local stored = call('HGET', VALUES, key)
  if not stored then return 0 end
  local size, terms = struct.unpack('>I4Bc0', stored)
  for start = 1, #terms, TERM_BYTES do call('ZREM', TERMS, terms:sub(start, start + TERM_BYTES - 1) .. key) end
  call('HDEL', VALUES, key)
  call('HINCRBY', VALUES, '', -size)
  return 1
end

function steps.index()
  read_group()
  local max_bytes, now, most = number(), number(), number()
  -- If Redis has evicted one of the keys, what is left could never be deleted.
  if math.max(call('HLEN', VALUES) - 1, 0) ~= call('ZCARD', EXPIRY) then call('UNLINK', VALUES, TERMS, EXPIRY) end
  while more() do
    local key, terms, value, expires, size = text(), text(), text(), text(), number()
    if call('HEXISTS', VALUES, key) == 1 then remove(key) end
    call('HSET', VALUES, key, struct.pack('>I4B', size, #terms) .. terms .. value)
    call('HINCRBY', VALUES, '', size)
    call('ZADD', EXPIRY, expires, key)
    for start = 1, #terms, TERM_BYTES do call('ZADD', TERMS, 0, terms:sub(start, start + TERM_BYTES - 1) .. key) end
  end
  local deleted = 0
  while deleted < most do
    local first = call('ZRANGE', EXPIRY, 0, 0, 'WITHSCORES')
    if not first[1] then
      call('UNLINK', VALUES, TERMS)
      return deleted
    end
    if tonumber(first[2]) > now and tonumber(call('HGET', VALUES, '')) <= max_bytes then break end
    remove(first[1])
    deleted = deleted + 1
  end
  -- The group goes even if no replica runs any more.
  local lifetime = millis((call('ZRANGE', EXPIRY, -1, -1, 'WITHSCORES')[2] or now) - now)
  for _, key in ipairs({VALUES, TERMS, EXPIRY}) do call('PEXPIRE', key, lifetime) end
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
