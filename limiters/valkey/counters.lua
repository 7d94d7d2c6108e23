#!lua
-- Applies a batch of requests to their counters, on the store's clock. It repeats only the
-- advancing, checking and charging of the Go package, and must agree with it to the last digit.
-- The first line makes a store that is out of memory, or a replica, refuse before anything is written.
--
-- KEYS     the counters
-- ARGV[1]  "decide" or "settle"
-- ARGV[2]  the rules, each as RULE
-- ARGV[3]  for each key, the number of its rule, in two bytes, the low one first
-- ARGV[4]  the claims, each as CLAIM, and followed by a lease if its counter holds those
--
-- It returns the time, a verdict for each request, and what each counter held before them.
-- If a quota's rule is not for the present time, it does nothing and returns the time alone.
--
-- A number is a double, so it is exact up to 2^53. Times are in microseconds.

local RULE, CLAIM = "<BBdddd", "<HBdd"
local BUCKET, SLIDING, LEASES, QUOTA = 1, 3, 4, 5 -- and 2 is a fixed window
local SHADOW, PEEK, RENEW, FORCE = 1, 2, 3, 4 -- a claim's flag
local LAST = 128 -- added to the flag of a request's last claim
local GRANTED, REFUSED, UNREADABLE = "y", "n", "?"

-- docs/valkey.md describes the stored form.
local VERSION, TOTAL = 1, "v1"
local TICKS, TICKS_SIZE = ">BI7I7", 15
local HEADER, HEADER_SIZE = ">BI7", 8
local HOLD, HOLD_SIZE = ">I7I7", 14
local LEASE_SIZE, LEASE_COST_AT = 23, 17
local MOST_ARGUMENTS = 1024
local LARGEST = 2 ^ 53
local FARTHEST = 200 * 365 * 24 * 3600 * 1e6

local call, pack, read = redis.call, struct.pack, struct.unpack
local floor, ceil, min, format, sub = math.floor, math.ceil, math.min, string.format, string.sub

local clock = call("TIME")
local now = clock[1] * 1e6 + clock[2]

---@class Rule
---@field kind integer
---@field owes integer 1 if final costs may take a counter past the limit
---@field limit number
---@field refill number
---@field tick number
---@field span number
---@field ends number? when the present period of a quota ends

---A table that grows is copied again and again, so this one has its full size from the start.
---@return any[]
local function per_key()
  return { unpack(KEYS) }
end

-- The counters, by their places in KEYS.
local rules = per_key() ---@type Rule[]
local used = per_key() ---@type (number|false)[] false if the value cannot be read
local due = per_key() ---@type number[] the next tick, or the end of the latest new lease
local holds = {} ---@type string[] a sliding window's, oldest first
local changes = per_key() ---@type (integer|false)[]
local COUNT, LIFETIME = 1, 2 -- what a change reaches
local stored = call("MGET", unpack(KEYS)) ---@type (string|false)[]

---Left to itself, Lua would write a large number with an exponent.
---@param number number
---@return string
local function digits(number)
  return format("%d", number)
end

---@param k integer
---@param rule Rule
---@param value string
---@return boolean readable
local function load_ticks(k, rule, value)
  if #value ~= TICKS_SIZE then
    return false
  end
  local version, count, tick = read(TICKS, value)
  if version ~= VERSION or count == 0 or count > LARGEST or tick > LARGEST then
    return false
  end
  if rule.kind == BUCKET and count > rule.limit and rule.owes == 0 then
    count, changes[k] = rule.limit, LIFETIME
  end
  if now >= tick then
    local ticks = floor((now - tick) / rule.tick) + 1
    count, tick, changes[k] = count - min(count, ticks * rule.refill), tick + ticks * rule.tick, LIFETIME
  end
  used[k], due[k] = count, tick
  return true
end

---Reads no further than the first live hold, as there may be a thousand. The Go side checks the rest.
---@param k integer
---@param value string
---@return boolean readable
local function load_holds(k, value)
  if #value < HEADER_SIZE + HOLD_SIZE or (#value - HEADER_SIZE) % HOLD_SIZE ~= 0 then
    return false
  end
  local version, count, at = read(HEADER, value)
  if version ~= VERSION or count == 0 or count > LARGEST then
    return false
  end
  while at < #value do
    local ends, permits = read(HOLD, value, at)
    if permits == 0 or permits > count then
      return false
    elseif ends > now then
      break
    end
    count, at = count - permits, at + HOLD_SIZE
  end
  used[k], holds[k] = count, sub(value, at)
  return (count == 0) == (at > #value)
end

---The total's score is below zero, so one range has it and the leases that have expired.
---@param k integer
---@return boolean readable
local function load_leases(k)
  local first = redis.pcall("ZRANGE", KEYS[k], "-inf", digits(now), "BYSCORE", "WITHSCORES")
  if first.err or first[1] ~= TOTAL then
    return not first.err and call("EXISTS", KEYS[k]) == 0
  end
  local count = -first[2]
  if count <= 0 or count > LARGEST or count ~= floor(count) then
    return false
  end
  for i = 3, #first, 2 do
    if #first[i] ~= LEASE_SIZE or tonumber(first[i + 1]) < 0 then
      return false
    end
    count = count - read(">I7", first[i], LEASE_COST_AT)
  end
  if count < 0 then
    return false
  end
  if #first > 2 then
    call("ZREMRANGEBYSCORE", KEYS[k], "0", digits(now))
    changes[k] = COUNT
  end
  used[k], stored[k] = count, pack(HEADER, VERSION, count)
  return true
end

---MGET gives nothing for a key of another type, which must not pass for a new counter.
---@param absent integer[]
local function mark_foreign(absent)
  local keys = {}
  for i = 1, #absent do
    keys[i] = KEYS[absent[i]]
  end
  if #keys > 0 and call("EXISTS", unpack(keys)) > 0 then
    for i = 1, #absent do
      used[absent[i]] = call("EXISTS", keys[i]) == 0 and 0
    end
  end
end

---The script has no calendar, so a quota's last three numbers are a time and the ends of the two periods from then.
---@return Rule[]?
local function read_rules()
  local list, packed, at = {}, ARGV[2], 1
  while at < #packed do
    local kind, owes, limit, refill, tick, span, after = read(RULE, packed, at)
    local rule = { kind = kind, owes = owes, limit = limit, refill = refill, tick = tick, span = span }
    at = after
    if rule.kind == QUOTA then
      if now < rule.refill or now >= rule.span then
        return nil
      end
      rule.refill, rule.ends = LARGEST, now < rule.tick and rule.tick or rule.span
    end
    list[#list + 1] = rule
  end
  return list
end

---@param list Rule[]
local function load_all(list)
  local numbers, absent = { read("<" .. string.rep("H", #KEYS), ARGV[3]) }, {}
  for k = 1, #KEYS do
    local rule, value, readable = list[numbers[k]], stored[k], true
    rules[k], used[k], due[k], changes[k] = rule, 0, 0, false
    if rule.kind == LEASES then
      readable = load_leases(k)
    elseif not value then
      absent[#absent + 1] = k
    elseif rule.kind == SLIDING then
      readable = load_holds(k, value)
    else
      readable = load_ticks(k, rule, value)
    end
    if not readable then
      used[k], changes[k] = false, false
    end
  end
  mark_foreign(absent)
end

---@param k integer
---@param rule Rule
---@param cost number
local function hold_segment(k, rule, cost)
  local log, start = used[k] > 0 and holds[k] or "", now
  if log ~= "" then
    local ends, permits = read(HOLD, log, #log - HOLD_SIZE + 1)
    local latest = ends - rule.span
    if now - latest < rule.tick then
      holds[k], changes[k] = sub(log, 1, -HOLD_SIZE - 1) .. pack(HOLD, ends, permits + cost), changes[k] or COUNT
      return
    end
    start = now - (now - latest) % rule.tick
  end
  holds[k], changes[k] = log .. pack(HOLD, start + rule.span, cost), LIFETIME
end

---@param k integer
---@param cost number
---@param lease string|false
local function charge(k, cost, lease)
  local rule = rules[k]
  if lease then
    due[k], changes[k] = now + rule.span, LIFETIME
    call("ZADD", KEYS[k], digits(due[k]), lease)
  elseif rule.kind == SLIDING then
    hold_segment(k, rule, cost)
  elseif used[k] == 0 then
    due[k], changes[k] = rule.ends or now + rule.tick, LIFETIME
  else
    changes[k] = rule.kind == BUCKET and LIFETIME or changes[k] or COUNT
  end
  used[k] = used[k] + cost
end

---Charges each request by all its claims or by none. A claim's extra is the permits queued ahead of it.
---@param claims string
---@return string verdicts
local function decide(claims)
  local verdicts, verdict, at = {}, GRANTED, 1
  local counters, costs, leases, pending = {}, {}, {}, 0
  while at < #claims do
    local k, flag, cost, ahead, after = read(CLAIM, claims, at)
    local rule, count, mode = rules[k], used[k], flag % LAST
    local lease = rule.kind == LEASES and sub(claims, after, after + LEASE_SIZE - 1)
    at = lease and after + LEASE_SIZE or after
    if not count then
      verdict = UNREADABLE
    else
      local free = rule.limit - count
      if cost == 0 and free < 1 or cost > 0 and cost > free - ahead then
        verdict = (mode == SHADOW or verdict == UNREADABLE) and verdict or REFUSED
      elseif cost > 0 and mode ~= PEEK then
        pending = pending + 1
        counters[pending], costs[pending], leases[pending] = k, cost, lease
      end
      -- When a bucket is full depends on its rule, which may have been edited.
      if rule.kind == BUCKET then
        changes[k] = LIFETIME
      end
    end
    if flag >= LAST then
      for i = 1, verdict == GRANTED and pending or 0 do
        charge(counters[i], costs[i], leases[i])
      end
      verdicts[#verdicts + 1], verdict, pending = verdict, GRANTED, 0
    end
  end
  return table.concat(verdicts)
end

---Leaves alone a window whose holds are out of order or do not add up, as it could not be saved.
---@param k integer
---@param cost number
---@param charged number the end of the hold
local function refund_segment(k, cost, charged)
  local log, total, last, found = holds[k], 0, 0, nil
  for at = 1, #log, HOLD_SIZE do
    local ends, permits = read(HOLD, log, at)
    if ends <= last then
      return
    end
    total, last, found = total + permits, ends, ends == charged and at or found
  end
  if found and total == used[k] then
    local _, permits = read(HOLD, log, found)
    local rest = permits > cost and pack(HOLD, charged, permits - cost) or ""
    holds[k] = sub(log, 1, found - 1) .. rest .. sub(log, found + HOLD_SIZE)
    used[k], changes[k] = total - min(cost, permits), LIFETIME
  end
end

---Refunds, renews or forces each claim. Its extra is the end of the period or hold that was charged.
---@param claims string
local function settle(claims)
  local at = 1
  while at < #claims do
    local k, flag, cost, charged, after = read(CLAIM, claims, at)
    local rule, count = rules[k], used[k] or 0
    local lease = rule.kind == LEASES and sub(claims, after, after + LEASE_SIZE - 1)
    at = lease and after + LEASE_SIZE or after
    if flag == FORCE then
      if used[k] and count < LARGEST then
        charge(k, min(cost, LARGEST - count), false)
      end
    elseif count > 0 and flag == RENEW then
      if call("ZADD", KEYS[k], "XX", "GT", "CH", digits(now + rule.span), lease) == 1 then
        due[k], changes[k] = now + rule.span, LIFETIME
      end
    elseif count > 0 and lease then
      used[k], changes[k] = count - min(count, cost * call("ZREM", KEYS[k], lease)), changes[k] or COUNT
    elseif count > 0 and rule.kind == SLIDING then
      refund_segment(k, cost, charged)
    elseif count > 0 and due[k] == charged then
      used[k], changes[k] = count - min(count, cost), LIFETIME
    end
  end
end

---@param time number
---@return string
local function expiry(time)
  return digits(ceil(min(time, now + FARTHEST) / 1000))
end

-- A command costs a script more than all its arithmetic for a counter. So where the store
-- has MSETEX, the values that keep their expiry go in one, as does each run with the same new one.
local has_msetex = #KEYS > 2 and (redis.VALKEY_VERSION_NUM or 0) >= 0x090100 and redis.acl_check_cmd("MSETEX", "1", KEYS[1], "")

---@class Writes
---@field size integer the keys and values in it
---@field full number? when they expire, if that changes
local kept, prolonged = { size = 0 }, { size = 0 } ---@type Writes, Writes

---@param writes Writes
local function flush(writes)
  local size, last = writes.size, writes.size + 1
  if size == 0 then
    return
  elseif writes.full then
    writes[last], writes[last + 1], last = "PXAT", expiry(writes.full), last + 1
  else
    writes[last] = "KEEPTTL"
  end
  if size == 2 then
    call("SET", unpack(writes, 1, last))
  else
    call("MSETEX", digits(size / 2), unpack(writes, 1, last))
  end
  writes.size = 0
end

---@param writes Writes
---@param key string
---@param value string
---@param full number?
local function write(writes, key, value, full)
  if full ~= writes.full or not has_msetex or writes.size >= MOST_ARGUMENTS then
    flush(writes)
  end
  local size = writes.size + 2
  writes[size - 1], writes[size], writes.size, writes.full = key, value, size, full
end

---@param k integer
---@param count number
local function save_leases(k, count)
  call("ZADD", KEYS[k], digits(-count), TOTAL)
  if changes[k] == LIFETIME then
    call("PEXPIREAT", KEYS[k], expiry(due[k]), stored[k] and "GT" or "NX")
  end
end

---Writes a counter back, to expire when it is full again.
---@param k integer
---@param count number
local function save(k, count)
  local rule = rules[k]
  if rule.kind == LEASES then
    return save_leases(k, count)
  end
  local sliding = rule.kind == SLIDING
  local value = sliding and pack(HEADER, VERSION, count) .. holds[k] or pack(TICKS, VERSION, count, due[k])
  if changes[k] == LIFETIME then
    local full = sliding and read(HOLD, holds[k], #holds[k] - HOLD_SIZE + 1) or due[k] + floor((count - 1) / rule.refill) * rule.tick
    write(prolonged, KEYS[k], value, full)
  else
    write(kept, KEYS[k], value)
  end
end

local list = read_rules()
if not list then
  return { now }
end
load_all(list)
local verdicts = ""
if ARGV[1] == "decide" then
  verdicts = decide(ARGV[4])
else
  settle(ARGV[4])
end
for k = 1, #KEYS do
  local count = used[k]
  if changes[k] and count and count > 0 then
    save(k, count)
  elseif changes[k] and stored[k] then
    call("DEL", KEYS[k])
  elseif not count then
    stored[k] = UNREADABLE
  end
end
flush(kept)
flush(prolonged)
return { now, verdicts, stored }
