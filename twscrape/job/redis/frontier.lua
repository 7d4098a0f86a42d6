-- Everything that a worker does in Redis. Each call is atomic. KEYS[1] is the prefix of a crawl's keys:
--
--   meta            hash    version, id, spider, serial, waiting, leased, done, tick, cookies (the last change),
--                           finished, missed (its expectations) and renewed (times), has:KEY (for each key that
--                           should exist), lost (one that did not)
--   seen            set     the keys of stored requests, and those of confirmed items
--   claims          hash    key -> session, until that session confirms it
--   queue:HOST      zset    place .. lineage .. request, by rank
--   hosts           hash    host -> JSON of its limits and of the leases that are downloading from it
--   answered        hash    host -> the URL of a page that it has answered
--   ready           zset    the hosts that may be served, by priority and then by turn
--   resting         zset    the hosts that sit out their delay, by its end
--   workers         zset    session, by the end of its leases
--   session:SESSION hash    its last exchange and the answer, so that one sent twice is applied once; cookies
--   leases:SESSION  hash    place -> JSON of host, rank and queue member
--   names           hash    a worker's lasting name -> its latest session
--   record:NAME     hash    that worker's feed positions and spider.state
--   cookies         hash    name -> text
--   cookie-changes  zset    those names, by their last change
--   ledger          hash    counts of confirmed work, and of the requests that were stored
--   failed          hash    serial -> JSON of a failed page: its record, and how to queue it again
--   suspects        hash    lineage -> strikes, for requests that a worker had in hand when it died

local VERSION = 2
local PLACE_SIZE, MIDDLE_PLACE = 16, 5e15
local LINEAGE_SIZE, SUSPECT = 22, 1
local TURNS, MAX_PRECEDENCE = 2 ^ 32, 2 ^ 20 - 1
local SHARED_KEYS = {
  'seen', 'claims', 'hosts', 'ready', 'resting', 'workers', 'names', 'cookies', 'cookie-changes', 'ledger', 'failed',
  'suspects',
}

local prefix, call = KEYS[1], cjson.decode(ARGV[1])
local session = call.session
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6

local function run(command, key, ...)
  return redis.call(command, prefix .. key, ...)
end

local function whole(number)
  return string.format('%.0f', number)
end

local function fields(key)
  local flat, found = run('HGETALL', key), {}
  for i = 1, #flat, 2 do found[flat[i]] = flat[i + 1] end
  return found
end

local function count(name, number)
  if run('HINCRBY', 'ledger', name, whole(number)) == 0 then run('HDEL', 'ledger', name) end
end

local function of_requests(term)
  return '["requests", "' .. term .. '"]'
end

local meta = fields('meta')
local serial, waiting, leased = tonumber(meta.serial or 0), tonumber(meta.waiting or 0), tonumber(meta.leased or 0)

-- Lost keys. The next write would make one anew, so a loss is noted for good. A lost session only has to join again.

local watched = {unpack(SHARED_KEYS)}
if call.name then watched[#watched + 1] = 'record:' .. call.name end

local function lose(key)
  meta.lost = meta.lost or key
  run('HSET', 'meta', 'lost', meta.lost)
end

local function note_keys()
  for _, key in ipairs(watched) do
    local exists, existed = run('EXISTS', key) == 1, meta['has:' .. key]
    if exists and not existed then run('HSET', 'meta', 'has:' .. key, 1) end
    if existed and not exists then run('HDEL', 'meta', 'has:' .. key) end
  end
end

local function count_leases()
  local total = 0
  for _, other in ipairs(run('ZRANGE', 'workers', 0, -1)) do total = total + run('HLEN', 'leases:' .. other) end
  return total
end

local function look_for_losses()
  for _, key in ipairs(watched) do
    if meta['has:' .. key] and run('EXISTS', key) == 0 then lose(key) end
  end
  -- Once a second, since it takes a command for each worker.
  local is_due = math.floor(now) ~= math.floor(meta.tick or 0)
  if is_due and count_leases() < leased then lose('leases:*') end
end

local function evicting_policy()
  local info = redis.pcall('INFO', 'memory')
  if type(info) ~= 'string' or string.find(info, '\nmaxmemory:0\r') then return nil end
  return string.match(info, 'maxmemory_policy:(allkeys%S+)')
end

local function loss(key)
  return cjson.encode({fault = 'lost', key = prefix .. key, policy = evicting_policy()})
end

-- Hosts are read once a call, and written back at its end.

local hosts = {}

local function host(name)
  if not hosts[name] then
    local stored = run('HGET', 'hosts', name)
    hosts[name] = stored and cjson.decode(stored) or {limit = 1, delay = 0, free_at = 0, active = 0, held = {}}
    if stored and not hosts[name].is_empty and run('EXISTS', 'queue:' .. name) == 0 then lose('queue:' .. name) end
  end
  return hosts[name]
end

local function line_up(name)
  local h, best = host(name), run('ZRANGE', 'queue:' .. name, 0, 0, 'WITHSCORES')[2]
  h.is_empty = not best
  if h.free_at > now then run('ZADD', 'resting', h.free_at, name) end
  if h.is_empty or h.free_at > now or h.unsent or h.active >= h.limit then
    return run('ZREM', 'ready', name)
  end
  local precedence = math.max(-MAX_PRECEDENCE, math.min(math.floor(best / 2), MAX_PRECEDENCE))
  local score = run('ZSCORE', 'ready', name)
  if not score or math.floor(score / TURNS) ~= precedence then
    serial = serial + 1
    run('ZADD', 'ready', whole(precedence * TURNS + serial % TURNS), name)
  end
end

local function line_up_all()
  for name in pairs(hosts) do line_up(name) end
end

local function save()
  for name, h in pairs(hosts) do
    if h.is_empty and h.active == 0 and h.free_at <= now then
      run('HDEL', 'hosts', name)
    else
      run('HSET', 'hosts', name, cjson.encode(h))
    end
  end
  run('HSET', 'meta', 'serial', whole(serial), 'waiting', whole(waiting), 'leased', whole(leased), 'tick', now)
  run('HSET', 'ledger', of_requests('waiting'), whole(waiting + leased))
  if meta.finished and waiting + leased > 0 then run('HDEL', 'meta', 'finished') end
  note_keys()
end

-- A delay counts from when a request is sent, which may be well after it was leased.
local function start_delay(h, place)
  if h.unsent == place then h.unsent, h.free_at = nil, now + h.delay end
end

local function free(name, place, was_sent)
  local h = host(name)
  if h.held[place] then h.held[place], h.active = nil, h.active - 1 end
  if was_sent then start_delay(h, place) elseif h.unsent == place then h.unsent = nil end
end

local function end_lease(place)
  local ended = run('HDEL', 'leases:' .. session, place)
  leased = leased - ended
  return ended == 1
end

-- Workers

local function retire(other)
  for place, lease in pairs(fields('leases:' .. other)) do
    local name, rank, member = unpack(cjson.decode(lease))
    free(name, place, true)
    run('ZADD', 'queue:' .. name, rank, member)
    waiting, leased = waiting + 1, leased - 1
  end
  for key, owner in pairs(fields('claims')) do
    if owner == other then run('HDEL', 'claims', key) end
  end
  run('DEL', 'leases:' .. other)
  run('DEL', 'session:' .. other)
  run('ZREM', 'workers', other)
end

local function keep_alive()
  run('ZADD', 'workers', now + call.lease, session)
  -- A long silence from everyone is an outage, and says nothing about any one of them.
  if now - (meta.tick or now) > call.lease / 2 then
    for _, other in ipairs(run('ZRANGEBYSCORE', 'workers', '-inf', now + call.lease)) do
      run('ZADD', 'workers', now + call.lease, other)
    end
  end
end

-- Operations, which an exchange applies in order. Each answers with a number.

local TAKEN, NEW, CLAIMED_ELSEWHERE = 0, 1, 2
local operations = {}

function operations.push(name, limit, delay, rank, step, text, keys, replaced)
  local is_successor = replaced and end_lease(replaced)
  for _, key in ipairs(keys) do
    -- A claim is a twin that waits in a worker's memory. If that worker dies, the twin's parent runs again.
    if run('SISMEMBER', 'seen', key) == 1 or run('HEXISTS', 'claims', key) == 1 then
      if is_successor then count(of_requests('skipped'), 1) end
      return TAKEN
    end
  end
  if not is_successor then count(of_requests('scheduled'), 1) end
  for _, key in ipairs(keys) do run('SADD', 'seen', key) end
  serial, waiting = serial + 1, waiting + 1
  local h = host(name)
  run('ZADD', 'queue:' .. name, rank, whole(MIDDLE_PLACE + step * serial) .. text)
  if not h.is_measured then h.limit, h.delay = limit, delay end
  return NEW
end

function operations.claim(key)
  if run('SISMEMBER', 'seen', key) == 1 then return TAKEN end
  if run('HSETNX', 'claims', key, session) == 1 then return NEW end
  return run('HGET', 'claims', key) == session and TAKEN or CLAIMED_ELSEWHERE
end

function operations.sent(name, place)
  start_delay(host(name), place)
end

-- A worker that has downloaded from a host knows its limits best, as when AutoThrottle has changed them.
function operations.free(name, place, limit, delay)
  local h = host(name)
  h.limit, h.delay, h.is_measured = limit, delay, true
  free(name, place, false)
end

function operations.answered(name, url)
  run('HSET', 'answered', name, url)
end

function operations.commit(places, keys, counts, record, failures)
  local before = leased
  for _, place in ipairs(places) do end_lease(place) end
  run('HINCRBY', 'meta', 'done', whole(before - leased))
  for _, key in ipairs(keys) do
    run('HDEL', 'claims', key)
    run('SADD', 'seen', key)
  end
  for name, number in pairs(counts) do count(name, number) end
  for _, failure in ipairs(failures) do
    serial = serial + 1
    run('HSET', 'failed', whole(serial), failure)
  end
  for name, text in pairs(record) do run('HSET', 'record:' .. call.name, name, text) end
end

function operations.cookies(changes)
  meta.cookies = whole(run('HINCRBY', 'meta', 'cookies', 1))
  for name, text in pairs(changes) do
    run('HSET', 'cookies', name, text)
    run('ZADD', 'cookie-changes', meta.cookies, name)
  end
end

function operations.skip() end

-- Leasing

local function has_my_share(h, workers)
  local mine = 0
  for _, owner in pairs(h.held) do
    if owner == session then mine = mine + 1 end
  end
  return mine >= math.ceil(h.limit / workers)
end

local function lease_from(name)
  local h, member, rank = host(name), unpack(run('ZPOPMIN', 'queue:' .. name))
  local place = string.sub(member, 1, PLACE_SIZE)
  run('HSET', 'leases:' .. session, place, cjson.encode({name, rank, member}))
  h.held[place], h.active = session, h.active + 1
  if h.delay > 0 then h.unsent = place end
  waiting, leased = waiting - 1, leased + 1
  run('ZREM', 'ready', name)
  line_up(name)
  local strikes = meta.suspects and run('HGET', 'suspects', string.sub(member, PLACE_SIZE + 1, PLACE_SIZE + LINEAGE_SIZE))
  return {name, member, h.delay > 0, tonumber(strikes or 0)}
end

local function lease(wanted)
  for _, name in ipairs(run('ZRANGEBYSCORE', 'resting', '-inf', now, 'LIMIT', 0, 1000)) do
    run('ZREM', 'resting', name)
    host(name)
  end
  line_up_all()
  local leases, passed_over, workers = {}, 0, run('ZCARD', 'workers')
  while #leases < wanted do
    local name = run('ZRANGE', 'ready', passed_over, passed_over)[1]
    if not name then break end
    local h = host(name)
    if meta.lost then break end
    if has_my_share(h, workers) then
      passed_over = passed_over + 1
    else
      leases[#leases + 1] = lease_from(name)
    end
  end
  return leases
end

local function good_pages(leases)
  local urls, asked = {}, {}
  for _, each in ipairs(leases) do
    if not asked[each[1]] then urls[#urls + 1] = run('HGET', 'answered', each[1]) or nil end
    asked[each[1]] = true
  end
  return urls
end

-- Calls

local calls = {}

local function cookies_since(change)
  if not meta.cookies or change == meta.cookies then return nil end
  local changes = {}
  for _, name in ipairs(run('ZRANGEBYSCORE', 'cookie-changes', '(' .. (change or 0), '+inf')) do
    changes[name] = run('HGET', 'cookies', name)
  end
  run('HSET', 'session:' .. session, 'cookies', meta.cookies)
  return changes
end

local function accuse(lineage, strikes)
  run('HSET', 'meta', 'suspects', 1)
  run('HSET', 'suspects', lineage, math.max(strikes, run('HGET', 'suspects', lineage) or 0))
end

-- A page that killed a worker waits until the crawl has finished, or each restart would meet it again.
local function queue_failed_pages()
  local before, is_finished = waiting, waiting + leased == 0
  for id, text in pairs(fields('failed')) do
    local page = cjson.decode(text)
    if page.text and (is_finished or not page.is_fatal) then
      local h = host(page.host)
      if page.place == '0' then -- It was never queued.
        serial = serial + 1
        page.place = whole(MIDDLE_PLACE + serial)
      end
      run('ZADD', 'queue:' .. page.host, 0, page.place .. page.lineage .. page.text)
      if not h.is_measured then h.limit, h.delay = page.limit, page.delay end
      for name, number in pairs(page.undo) do count(name, -number) end
      if page.is_fatal then run('HSET', 'suspects', page.lineage, SUSPECT) end
      run('HDEL', 'failed', id)
      waiting = waiting + 1
    end
  end
  run('HINCRBY', 'meta', 'done', whole(before - waiting))
  return waiting - before
end

-- A worker that started before the crawl finished belongs to that round, however late it joins.
local function is_renewable()
  local finished = meta.finished or (meta.version == '1' and serial > 0 and meta.tick)
  local ended = waiting + leased == 0 and finished or meta.missed
  if not ended or meta.spider ~= call.spider then return false end
  return now - ended >= call.renew_if_older and run('ZCOUNT', 'workers', now, '+inf') == 0
end

-- The id stays, so that every worker's folder still belongs to the crawl.
local function renew()
  for _, other in ipairs(run('ZRANGE', 'workers', 0, -1)) do
    run('UNLINK', 'session:' .. other, prefix .. 'leases:' .. other)
  end
  for _, name in ipairs(run('HKEYS', 'hosts')) do run('UNLINK', 'queue:' .. name) end
  for name in pairs(fields('names')) do run('UNLINK', 'record:' .. name) end
  for _, key in ipairs(SHARED_KEYS) do run('UNLINK', key) end
  run('DEL', 'meta', prefix .. 'answered')
  run('HSET', 'meta', 'id', meta.id, 'spider', meta.spider, 'version', VERSION, 'renewed', now)
  meta, serial, waiting, leased = fields('meta'), 0, 0, 0
end

local function renewed_ago()
  return meta.renewed and now - meta.renewed
end

function calls.look()
  return cjson.encode({id = meta.id, round = meta.renewed, renewed_ago = renewed_ago()})
end

function calls.join()
  if not meta.id then
    meta.id = session
    run('HSET', 'meta', 'id', meta.id, 'spider', call.spider)
  elseif meta.spider ~= call.spider then
    return cjson.encode({fault = 'foreign', spider = meta.spider})
  end
  if meta.version == '1' then -- That format knew only how many requests were done.
    count(of_requests('answered'), meta.done or 0)
    count(of_requests('scheduled'), (meta.done or 0) + waiting + leased)
  end
  run('HSET', 'meta', 'version', VERSION)
  -- Somebody has chosen to go on with it. A worker that was merely slow to join has not.
  if meta.missed and call.age and now - meta.missed >= call.age then run('HDEL', 'meta', 'missed') end
  keep_alive()
  local earlier = call.replaces or (call.name and run('HGET', 'names', call.name))
  if earlier and earlier ~= session then retire(earlier) end
  if call.name then run('HSET', 'names', call.name, session) end
  run('HSET', 'session:' .. session, 'number', 0)
  for lineage, strikes in pairs(call.accused or {}) do accuse(lineage, strikes) end
  local retried = call.accused and queue_failed_pages()
  line_up_all()
  save()
  local record = call.name and fields('record:' .. call.name) or {}
  local is_finished = serial > 0 and waiting + leased == 0 and run('ZCARD', 'workers') == 1
  return cjson.encode({
    id = meta.id, record = record, is_finished = is_finished, retried = retried, ledger = fields('ledger'),
    round = meta.renewed, renewed_ago = renewed_ago(), policy = evicting_policy(),
  })
end

function calls.beat()
  if run('EXISTS', 'session:' .. session) == 1 then
    keep_alive()
    run('HSET', 'meta', 'tick', now)
  end
  return '{}'
end

function calls.exchange()
  local last = run('HMGET', 'session:' .. session, 'number', 'cookies')
  local number = tonumber(last[1])
  if number == call.number then return run('HGET', 'session:' .. session, 'answer') end
  if number ~= call.number - 1 then return cjson.encode({fault = 'forgotten', number = number}) end
  keep_alive()
  for _, other in ipairs(run('ZRANGEBYSCORE', 'workers', '-inf', now)) do retire(other) end
  local results = {}
  for i, operation in ipairs(call.operations) do
    results[i] = operations[operation[1]](unpack(operation, 2)) or 0
  end
  local leases = lease(call.wanted)
  local rested = run('ZRANGE', 'resting', 0, 0, 'WITHSCORES')[2]
  save()
  local answer = cjson.encode({
    results = results, leases = leases, waiting = waiting, leased = leased, rested_in = rested and rested - now,
    cookies = cookies_since(last[2]), answered = good_pages(leases),
  })
  run('HSET', 'session:' .. session, 'number', whole(call.number), 'answer', answer)
  return answer
end

function calls.scan()
  local found = run(call.command, call.key, call.cursor, 'COUNT', 10000)
  return cjson.encode({cursor = found[1], found = found[2]})
end

function calls.leave()
  retire(session)
  if waiting + leased + run('EXISTS', 'failed') == 0 then run('DEL', 'answered') end
  line_up_all()
  save()
  if call.reason == 'finished' and waiting + leased == 0 then run('HSETNX', 'meta', 'finished', now) end
  if call.reason == 'expectations_missed' then run('HSETNX', 'meta', 'missed', now) end
  return cjson.encode({ledger = fields('ledger'), live = run('ZRANGEBYSCORE', 'workers', now, '+inf')})
end

-- Changes nothing, but a replica refuses it. What one holds may be old or nothing yet, and must not be believed.
run('SET', 'never-set', 1, 'XX')
if tonumber(meta.version or VERSION) > VERSION then return cjson.encode({fault = 'newer', version = meta.version}) end
if not meta.id and run('EXISTS', 'seen') + run('EXISTS', 'ledger') > 0 then return loss('meta') end
if call.crawl and call.crawl ~= meta.id then return cjson.encode({fault = 'empty', policy = evicting_policy()}) end
if call.renew_if_older and is_renewable() then renew() end
look_for_losses()
local answer = not meta.lost and calls[call.kind]()
return meta.lost and loss(meta.lost) or answer
