-- Calls a plugin as slurmctld does. Each line of input is Lua that gives a job's fields.
local said
slurm = {
    SUCCESS = 0, ESLURM_INVALID_ACCOUNT = 2045, NO_VAL = 4294967294,
    reservations = { course = { partition = "gpu_p5" } },
    log_user = function(...) said = string.format(...) end,
    log_error = function(...) io.stderr:write(string.format(...), "\n") end,
}
assert(dofile(arg[1]) == 0)
for line in io.lines() do
    local job = assert((loadstring or load)("return " .. line))()
    if slurm_job_submit(job, { cpu_p1 = { flag_default = 1 }, gpu_p5 = { flag_default = 0 } }, 1000) == 0 then
        said = tostring(job[arg[2]])
    end
    print((said:gsub(".", function(letter) return string.format("%02x", letter:byte()) end)))
end
