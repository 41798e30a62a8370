-- Fills in and checks each job's account, from a snapshot on this host. For Lua 5.1 to 5.4.
-- Whatever goes wrong in here, the job is accepted and the cause is logged.

local MAX_NAME = 200
local MAX_SHOWN = 20

-- The snapshot ---------------------------------------------------------------------------------------

local function split(text, separator)
    local parts = {}
    for part in (text .. separator):gmatch("([^" .. separator .. "]*)" .. separator) do
        parts[#parts + 1] = part
    end
    return parts
end

local function unescape(text)
    return (text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

local function adler32(text)
    local low, high = 1, 0
    for start = 1, #text, 2000 do
        for _, byte in ipairs({ text:byte(start, start + 1999) }) do
            low = low + byte
            high = high + low
        end
        low, high = low % 65521, high % 65521
    end
    return high * 65536 + low
end

-- Each line is a kind, a key and values. The result is entries[kind][key] = values.
local function parse(heading, body)
    local sum = heading:match("^gridtally%-submit%-checks 1 (%d+)$")
    if not sum or tonumber(sum) ~= adler32(body) then
        return nil
    end
    local entries = setmetatable({}, { __index = function(all, kind) all[kind] = {} return all[kind] end })
    for kind, key, rest in body:gmatch("([^\t\n]*)\t([^\t\n]*)([^\n]*)\n") do
        local values = {}
        for value in rest:gmatch("\t([^\t]*)") do
            values[#values + 1] = unescape(value)
        end
        entries[kind][unescape(key)] = values
    end
    return entries
end

local loaded, complained = {}, nil

-- Most submissions read only the first line, which changes with the content.
local function snapshot()
    local file, cause = io.open(SNAPSHOT, "rb")
    if not file then
        error(cause, 0)
    end
    local heading = file:read("*l") or ""
    local body = not (loaded.entries and heading == loaded.heading) and (file:read("*a") or "")
    file:close()
    if body and (heading ~= loaded.heading or body ~= loaded.body) then
        loaded = { heading = heading, body = body, entries = parse(heading, body) }
    end
    return loaded.entries or error(SNAPSHOT .. " is damaged", 0)
end

-- The site's rules -----------------------------------------------------------------------------------

local function has(list, wanted)
    for _, item in ipairs(list or {}) do
        if item == wanted then
            return true
        end
    end
    return false
end

local function matches(patterns, name)
    name = name:sub(1, MAX_NAME):lower()
    for _, pattern in ipairs(patterns or {}) do
        if name:match(pattern) then
            return true
        end
    end
    return not patterns
end

-- Returns whether the account may be used there, and the categories that the job could be charged to.
local function may_use(rules, account, partition, qos)
    local charged, for_others, number = {}, false, 1
    while rules.rule[tostring(number)] do
        local rule = tostring(number)
        if matches(rules.partitions[rule], partition) and matches(rules.qos[rule], qos) then
            if matches(rules.accounts[rule], account) then
                for _, category in ipairs(rules.rule[rule]) do
                    charged[#charged + 1] = not has(charged, category) and category or nil
                end
                if not rules.uncertain[rule] then
                    break
                end
            else
                for_others = true
            end
        end
        number = number + 1
    end
    if #charged == 0 then
        return not for_others, charged
    end
    local named = rules.category[(account:match("@(.*)") or ""):lower()]
    return not named or has(charged, named[1]), charged
end

local function listed(names)
    local shown = table.concat(names, ", ", 1, math.min(#names, MAX_SHOWN))
    return #names > MAX_SHOWN and shown .. ", ..." or shown
end

local function non_empty(value)
    return value ~= "" and value or nil
end

-- Lists each partition and QOS that the job may get. Since Slurm 24.11 it can ask for several of both.
local function places(rules, login, account, partitions, asked_qos)
    local all, association = {}, login .. " " .. account:lower() .. " "
    for _, partition in ipairs(split(partitions, ",")) do
        local fallback = rules.fallback_qos[association .. partition] or rules.fallback_qos[association]
        fallback = fallback or rules.fallback_qos[""] or { "normal" }
        for _, qos in ipairs(split(non_empty(asked_qos) or fallback[1], ",")) do
            all[#all + 1] = partition ~= "" and qos ~= "" and { partition, qos } or nil
        end
    end
    return all
end

-- Names the place where the account may not be used, or returns nil if there is none.
local function disagreement(rules, login, account, partitions, qos)
    for _, pair in ipairs(places(rules, login, account, partitions, qos)) do
        local fine, charged = may_use(rules, account, pair[1], pair[2])
        if not fine then
            local place = "partition " .. pair[1] .. (next(rules.qos) and " with QOS " .. pair[2] or "")
            return place .. (#charged > 0 and ", which is charged in " .. listed(charged) or "")
        end
    end
end

-- The checks: each returns the cause of a refusal, or nil ---------------------------------------------

local function project_of(rules, account)
    return (rules.name[account:match("^[^@]*"):lower()] or {})[1]
end

local function own_projects(rules, login)
    local projects = rules.projects[login]
    return projects and "Your projects: " .. listed(projects) .. "." or "You are in no project on this cluster."
end

local function check_member(rules, login, account)
    local project = project_of(rules, account)
    if not project and rules.refuse.unknown_accounts then
        return "the account " .. account .. " belongs to no project. " .. own_projects(rules, login)
    elseif project and rules.members[project] and not has(rules.members[project], login) then
        return login .. " is not a member of " .. project .. ". " .. own_projects(rules, login)
    end
end

-- A cap refuses a job only if everything that the job could be charged to is used up.
local function check_restrictions(rules, login, account, partitions, qos)
    local project = project_of(rules, account) or ""
    local capped = rules.capped[login .. " " .. project]
    if rules.suspended[project] then
        return project .. " is suspended."
    elseif not capped then
        return nil
    end
    for _, pair in ipairs(#capped > 0 and places(rules, login, account, partitions, qos) or {}) do
        local _, charged = may_use(rules, account, pair[1], pair[2])
        for _, category in ipairs(#charged > 0 and charged or { "" }) do
            if not has(capped, category) then
                return nil
            end
        end
    end
    return "you have used your share of the hours of " .. project .. ". Its leader can raise your cap."
end

local function check_place(rules, login, account, partitions, qos)
    local place = disagreement(rules, login, account, partitions, qos)
    if not place then
        return check_restrictions(rules, login, account, partitions, qos)
    end
    local right = {}
    for _, other in ipairs(rules.project[project_of(rules, account) or ""] or {}) do
        right[#right + 1] = not disagreement(rules, login, other, partitions, qos) and other or nil
    end
    local advice = #right > 0 and " Use --account=" .. table.concat(right, " or ") .. "." or ""
    return "the account " .. account .. " is not for " .. place .. "." .. advice
end

local function default_partition(reservation, partitions)
    local reserved = reservation and slurm.reservations[reservation]
    if reserved and non_empty(reserved.partition) then
        return reserved.partition
    end
    for name, partition in pairs(partitions) do
        if partition.flag_default == 1 then
            return name
        end
    end
    return ""
end

local function qos_of(job)
    return non_empty(job.qos) or job.default_qos
end

local function is_unset(job, field)
    if field:match("^min_mem_per") then
        return not (job.min_mem_per_node or job.min_mem_per_cpu or job.mem_per_tres)
    end
    return not non_empty(job[field]) or job[field] == slurm.NO_VAL
end

local function apply_defaults(rules, job, login, project)
    local group = (rules.project_group[project or ""] or rules.user_group[login] or {})[1]
    for _, defaults in ipairs({ rules.project_defaults[project or ""] or {}, rules.group_defaults[group or ""] }) do
        for index = 1, #defaults, 2 do
            if is_unset(job, defaults[index]) then
                job[defaults[index]] = defaults[index + 1]
            end
        end
    end
end

local function fill_account(rules, job, login, project, partitions)
    local suffixed, plain, place = {}, {}, nil
    for _, account in ipairs(rules.project[project]) do
        job.account = account -- The default QOS depends on it.
        local wrong = disagreement(rules, login, account, partitions, qos_of(job))
        table.insert(wrong and {} or account:find("@") and suffixed or plain, account)
        place = wrong or place
    end
    local fitting = #suffixed > 0 and suffixed or plain
    if #fitting == 0 then
        return project .. " has no account for " .. place .. "."
    elseif #fitting > 1 and not has(fitting, job.default_account) then
        return "choose an account with --account: " .. listed(fitting) .. "."
    end
    job.account = #fitting == 1 and fitting[1] or job.default_account
    return check_restrictions(rules, login, job.account, partitions, qos_of(job))
end

local function check_submission(rules, job, partitions)
    local login = job.user_name or tostring(job.user_id)
    if rules.exempt[login] then
        return nil
    end
    local account = non_empty(job.account)
    local project = not account and (rules.default[login] or {})[1]
    if not account and not project then
        if rules.projects[login] then
            return "you have several projects, so choose one with --account: " .. listed(rules.choices[login]) .. "."
        elseif rules.refuse.logins_without_project then
            return login .. " is in no project on this cluster."
        end
        account = job.default_account or ""
    end
    local refusal = non_empty(account) and check_member(rules, login, account)
    if refusal then
        return refusal
    end
    apply_defaults(rules, job, login, project or project_of(rules, account))
    local asked = non_empty(job.partition) or default_partition(job.reservation, partitions)
    if project then
        return fill_account(rules, job, login, project, asked)
    end
    return check_place(rules, login, account, asked, qos_of(job))
end

local function check_change(rules, change, job, partitions, uid)
    local login = change.user_name or tostring(job.user_id) -- Slurm puts the job's owner there.
    if uid == 0 or rules.exempt[login] or not (change.account or change.partition or change.qos) then
        return nil
    end
    -- An empty value asks for a default, which cannot be looked up here for the job's owner.
    if change.account == "" or change.qos == "" then
        return "name the account and the QOS: an empty one cannot be checked."
    end
    local account = change.account or job.account or ""
    local asked = non_empty(change.partition or job.partition) or default_partition(nil, partitions)
    return check_member(rules, login, account) or check_place(rules, login, account, asked, change.qos or job.qos)
end

-- What Slurm calls ------------------------------------------------------------------------------------

local function guarded(check)
    return function(first, second, third, fourth)
        local worked, message = pcall(function() return check(snapshot(), first, second, third, fourth) end)
        if not worked and message ~= complained then
            slurm.log_error("gridtally: jobs are not being checked: %s", tostring(message))
        end
        complained = not worked and message
        if worked and message then
            slurm.log_user("%s", "Gridtally: " .. message:sub(1, 2000):gsub("%c", "?"))
            return slurm.ESLURM_INVALID_ACCOUNT
        end
        return slurm.SUCCESS
    end
end

-- A site's own job_submit.lua can dofile() this one, and call these two.
gridtally_job_submit = guarded(check_submission)
gridtally_job_modify = guarded(check_change)
slurm_job_submit = gridtally_job_submit
slurm_job_modify = gridtally_job_modify

return slurm.SUCCESS
