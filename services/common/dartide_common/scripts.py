"""The steps that change a job, in Lua, so that each happens whole or not at all.

A part is always in its job's RQ queue or under a lease, whenever a process dies. Every step is safe
to repeat, and all times follow Redis's clock.
"""

import json
from typing import Any

import rq
from redis import Redis

from dartide_common import keys

PART_SIZE = 8  # animals
QUICK, NEW = -1, 0  # turns; that of a job which has been served is the time when it was

_PATTERNS = {
    "job": keys.job("%s"),
    "assets": keys.assets("%s"),
    "failures": keys.failures("%s"),
    "jobs_of": keys.jobs_of("%s"),
    "turns": keys.turns("%s"),
    "leases": keys.leases("%s"),
    "unfinished": keys.unfinished("%s"),
    "backlog": keys.backlog("%s"),
    "workers": keys.workers("%s"),
    "counters": keys.counters("%s"),
    "queue": rq.Queue.redis_queue_namespace_prefix + keys.queue_name("%s"),
    "part": rq.job.Job.redis_job_namespace_prefix + "%s",
}
_CONSTANTS = {
    "PART_SIZE": PART_SIZE,
    "QUICK": QUICK,
    "PROGRESS": keys.PROGRESS,
    "ENDED": keys.ENDED,
    "TRASH": keys.TRASH,
    "WEBHOOKS": keys.WEBHOOKS,
    "QUEUES": rq.Queue.redis_queues_keys,
}
_NAMES = "\n".join(
    [f"local {name} = {json.dumps(value)}" for name, value in _CONSTANTS.items()]
    + [f"local function {f}(id) return ('{key}'):format(id) end" for f, key in _PATTERNS.items()]
)
_SHARED = """
local call = redis.call
local clock = call('TIME')
local now = clock[1] + clock[2] / 1e6

local function field(id, name) return call('HGET', job(id), name) end
local function is_open(id) return field(id, 'total') and not field(id, 'ended_at') end
local function job_of(part_id) return part_id:match('^%x+') end

local function animals_left(id)
  return field(id, 'total') - call('ZCARD', assets(id)) - call('ZCARD', failures(id))
end

local function is_wanted(id, index)
  return is_open(id) and call('ZCOUNT', assets(id), index, index)
    + call('ZCOUNT', failures(id), index, index) == 0
end

local function settle(id, animals)
  if animals == 0 then return end  -- Redis does not take -0 for an integer.
  call('HINCRBY', backlog(field(id, 'model')), field(id, 'owner'), -animals)
end

local function close(id)
  local model = field(id, 'model')
  settle(id, animals_left(id))
  for _, part_id in ipairs(call('LRANGE', queue(id), 0, -1)) do call('DEL', part(part_id)) end
  call('DEL', queue(id))
  call('SREM', QUEUES, queue(id))
  call('ZREM', turns(model), id)
  call('ZREM', unfinished(model), id)
  call('HSET', job(id), 'ended_at', now)
  call('ZADD', ENDED, now, id)
  if field(id, 'webhook') then call('ZADD', WEBHOOKS, now, id) end
end
"""

# Returns part ids, each followed by 1 if a worker has died holding it. A quick job's parts never
# share a pass with a large job's, which would make the pass longer.
TAKE = """
local model, room, lease = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local taken, quick = {}, nil
while true do
  local id, turn = unpack(call('ZRANGE', turns(model), 0, 0, 'WITHSCORES'))
  if not id then break end
  local part_id = call('LINDEX', queue(id), 0)
  if part_id then
    local size = math.min(PART_SIZE, field(id, 'total') - part_id:match('%d+$'))
    if #taken > 0 and (size > room or quick ~= (tonumber(turn) == QUICK)) then break end
    room, quick = room - size, tonumber(turn) == QUICK
    call('LPOP', queue(id))
    call('ZADD', leases(model), now + lease, part_id)
    local starts = call('HSETNX', job(id), 'started', 1) == 1
    if not quick then  -- Telling of a quick job's start would only delay its end.
      call('ZADD', turns(model), now, id)
      if starts then call('PUBLISH', PROGRESS, id) end
    end
    table.insert(taken, part_id)
    table.insert(taken, call('HEXISTS', job(id), 'dropped:' .. part_id))
  end
  if call('LLEN', queue(id)) == 0 then call('ZREM', turns(model), id) end
end
return taken
"""

# Extends a worker's leases, then requeues the parts whose leases ran out, and returns those.
RENEW = """
local model, worker, deadline = ARGV[1], ARGV[2], now + ARGV[3]
call('ZADD', workers(model), deadline, worker)
call('ZREMRANGEBYSCORE', workers(model), 0, now)
for i = 4, #ARGV do call('ZADD', leases(model), 'XX', deadline, ARGV[i]) end
local recovered = {}
for _, part_id in ipairs(call('ZRANGEBYSCORE', leases(model), 0, now)) do
  local id = job_of(part_id)
  call('ZREM', leases(model), part_id)
  if is_open(id) then
    call('LPUSH', queue(id), part_id)
    call('ZADD', turns(model), field(id, 'turn'), id)
    call('HSET', job(id), 'dropped:' .. part_id, 1)
    call('HINCRBYFLOAT', counters(model), 'recovered_parts', 1)
    table.insert(recovered, part_id)
  else
    call('DEL', part(part_id))
  end
end
return recovered
"""

# Counts an attempt on one animal. Returns 0 if it is no longer wanted.
ATTEMPT = """
if not is_wanted(ARGV[1], ARGV[2]) then return 0 end
return call('HINCRBY', job(ARGV[1]), 'attempts:' .. ARGV[2], 1)
"""

# Records outcomes and forgets parts. An animal's first outcome stands. Returns the jobs that were
# deleted meanwhile.
FINISH = """
local model, touched, deleted = ARGV[1], {}, {}
for _, outcome in ipairs(cjson.decode(ARGV[2])) do
  local id, index, counter, answer = unpack(outcome)
  touched[id] = true
  if is_wanted(id, index) then
    call('ZADD', counter == 'animals' and assets(id) or failures(id), index, answer)
    call('HINCRBYFLOAT', counters(model), counter, 1)
    call('HSET', counters(model), 'advanced_at', now)
    settle(id, 1)
  end
end
for _, part_id in ipairs(cjson.decode(ARGV[3])) do
  if call('ZREM', leases(model), part_id) == 0 then  -- The lease ran out, so it may be back.
    call('LREM', queue(job_of(part_id)), 0, part_id)
  end
  call('DEL', part(part_id))
end
for name, amount in pairs(cjson.decode(ARGV[4])) do
  call('HINCRBYFLOAT', counters(model), name, amount)
end
for id in pairs(touched) do
  if is_open(id) and animals_left(id) == 0 then close(id) end
  if not field(id, 'total') then table.insert(deleted, id) end
  call('PUBLISH', PROGRESS, id)
end
return deleted
"""

CANCEL = """
local id = ARGV[1]
if is_open(id) then
  close(id)
  call('PUBLISH', PROGRESS, id)
end
"""

DELETE = """
local id = ARGV[1]
if not field(id, 'total') then return end
if is_open(id) then close(id) end
if field(id, 'idempotency') then call('DEL', field(id, 'idempotency')) end
call('ZREM', jobs_of(field(id, 'owner')), id)
call('ZREM', ENDED, id)
call('ZREM', WEBHOOKS, id)
call('UNLINK', job(id), assets(id), failures(id))
call('ZADD', TRASH, now + ARGV[2], id)
call('PUBLISH', PROGRESS, id)
"""

# Returns members of a sorted set that are due, and keeps other processes from them for a while.
CLAIM = """
local due = call('ZRANGEBYSCORE', ARGV[1], 0, now, 'LIMIT', 0, ARGV[2])
for _, id in ipairs(due) do call('ZADD', ARGV[1], now + ARGV[3], id) end
return due
"""

# Records an attempt at a webhook: its new status, and the pause before the next if still pending.
REPORT = """
local id, status = ARGV[1], ARGV[2]
call('ZREM', WEBHOOKS, id)
if not field(id, 'total') then return end
if status == 'pending' then call('ZADD', WEBHOOKS, now + ARGV[3], id) end
call('HSET', job(id), 'webhook', status)
call('HINCRBY', job(id), 'webhook_attempts', 1)
local counter = 'webhooks:' .. (status == 'pending' and 'retried' or status)
call('HINCRBYFLOAT', counters(field(id, 'model')), counter, 1)
"""


def run(redis: Redis, script: str, *arguments: str | float) -> Any:
    return redis.register_script(_NAMES + _SHARED + script)(args=arguments)
