-- Starts every script. Arguments are read in order; the first is the key prefix.
local cursor = 0
local function text()
  cursor = cursor + 1
  return ARGV[cursor]
end
local function number() return tonumber(text()) end
local function more() return cursor < #ARGV end

local call = redis.call
local P = text()

local function starts(name, prefix) return name:sub(1, #prefix) == prefix end
local function millis(seconds) return math.max(1, math.ceil(seconds * 1000)) end

-- A full Redis refuses a script only at its first write that could grow it. Steps that drain the inbox begin with
-- this harmless write, so that they go on while new work is refused.
local function even_when_full() call('DEL', P .. 'nothing') end
