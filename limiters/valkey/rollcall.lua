#!lua
-- Counts the processes that use the store. It returns 0 if none of them is busy, as the
-- roll is kept only while one is: a store that nobody uses is left empty.
--
-- KEYS[1]  the roll: each process, by the millisecond at which it last answered
-- ARGV[1]  this process
-- ARGV[2]  "busy" or "idle"
-- ARGV[3]  for how many milliseconds an answer holds

local roll, busy, lifetime = KEYS[1], ARGV[2] == "busy", ARGV[3]
if not busy and redis.call("EXISTS", roll) == 0 then
  return 0
end

local clock = redis.call("TIME")
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
redis.call("ZADD", roll, string.format("%d", now), ARGV[1])
redis.call("ZREMRANGEBYSCORE", roll, "-inf", string.format("%d", now - lifetime))
if busy then
  redis.call("PEXPIRE", roll, lifetime)
end
return redis.call("ZCARD", roll)
