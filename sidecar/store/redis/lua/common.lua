-- Starts every script. Arguments are read in order; the first is the key prefix, and the second names the step.
-- Every key must start with the prefix, which keeps it in the deployment's hash slot on a cluster.
local steps = {}
local cursor = 0
local function text()
  cursor = cursor + 1
  return ARGV[cursor]
end
local function number() return tonumber(text()) end
local function more() return cursor < #ARGV end

local call = redis.call
local P = text()

-- A newer replica may have migrated the store since this one opened it.
local format = tonumber(call('HGET', P .. 'settings', 'format') or 0)
if format > FORMAT_VERSION then return redis.error_reply('NEWERFORMAT ' .. format) end

local function starts(name, prefix) return name:sub(1, #prefix) == prefix end
local function millis(seconds) return math.max(1, math.ceil(seconds * 1000)) end

-- A full Redis refuses a script only at its first write that could grow it. Steps that drain the inbox begin with
-- this harmless write, so that they go on while new work is refused.
local function even_when_full() call('DEL', P .. 'nothing') end
