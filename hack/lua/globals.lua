---@meta
-- What the store gives a script, for the type checker. valkey.yml has the same for the linter.

---@type string[]
KEYS = {}

---@type string[]
ARGV = {}

redis = {}

---Valkey's version, a byte for each of its three numbers. Redis has none.
---@type integer?
redis.VALKEY_VERSION_NUM = nil

---Reports whether the user may run a command, which must exist.
---@param command string
---@param ... string
---@return boolean
function redis.acl_check_cmd(command, ...) end

---Runs a command, and raises its error.
---@param command string
---@param ... string
---@return any
function redis.call(command, ...) end

---Runs a command, and returns its error as a table with the field `err`.
---@param command string
---@param ... string
---@return any
function redis.pcall(command, ...) end

struct = {}

---@param format string
---@param ... number|string
---@return string
function struct.pack(format, ...) end

---Returns the values, and then the position after them.
---@param format string
---@param packed string
---@param position? integer
---@return any ...
function struct.unpack(format, packed, position) end
