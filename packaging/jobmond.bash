# Bash completion for jobmond(8).

_jobmond_flags() {
    local shared="-c --config --backend --target --history" saved="--input --demo"
    local period="--since --until --month --year" any="$saved --from-ganglia"
    local filters="-u --user --me --account --queue --host --state --wasteful --verdict"
    case $1 in
        status) echo "$shared $any --all --format" ;;
        jobs)
            echo "$shared $any $period $filters"
            echo "--running-at --columns --sort -r --reverse --all --format"
            ;;
        nodes) echo "$shared $any $period --queue --state --strays --all --format" ;;
        alerts) echo "$shared $any $period --rule --skip --format" ;;
        report) echo "$shared $saved $period $filters --by --one-page --format -o --output" ;;
        import) echo "$shared $saved --cluster --list --undo --format" ;;
        notify) echo "$shared $saved -u --user --send --format" ;;
        check) echo "$shared --send-test" ;;
        web-query) echo "$shared $saved --serve --relay" ;;
        request) echo "--format" ;;
        topology) echo "--job --pid --seconds --interval --processes --format -o --output" ;;
        scaling) echo "--format -o --output" ;;
        *) echo "$shared $any -p --pidfile --once -n --dry-run --all --format --record -v --version" ;;
    esac
}

_jobmond_formats() {
    case $1 in
        jobs) echo "table text json csv" ;;
        status | nodes | alerts) echo "table text json" ;;
        report) echo "text json csv html" ;;
        import | notify) echo "text json" ;;
        request) echo "table json" ;;
        topology | scaling) echo "text json html" ;;
        *) echo "table json gmetric prometheus" ;;
    esac
}

_jobmond_states() {
    case $1 in
        nodes) echo "down offline unknown mixed allocated idle powered_down" ;;
        *)
            echo "running queued held suspended completed failed unknown"
            echo "cancelled timeout out_of_memory node_failure preempted requeued ending"
            ;;
    esac
}

_jobmond() {
    local commands="status jobs nodes alerts report import notify check web-query request topology scaling"
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command="" word offer=()
    COMPREPLY=()

    # Bash splits --format=json into three words.
    if [[ $current == = ]]; then
        current=""
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == -- ]] && return # the rest is the command that topology starts
        [[ -z $command && " $commands " == *" $word "* ]] && command=$word
    done

    # Where nothing is offered, bash offers file names.
    case $previous in
        -c | --config | -p | --pidfile | --input | --history | --record | -o | --output) return ;;
        --target | --account | --queue | --since | --until | --month | --year | --columns | --sort | \
            --running-at | --job | --pid | --seconds | --interval | --processes | --cluster | --undo)
            compopt +o default 2>/dev/null
            return
            ;;
        --rule | --skip) offer=(-W "stale nodes_down black_hole idle_while_waiting long_wait strays scheduler history gpu_missing node_drained node_flapping collector") ;;
        --verdict) offer=(-W "idle stalled serial pinned low_efficiency unused_node oversubscribed memory idle_gpu low_gpu time_limit") ;;
        -u | --user) offer=(-A user) ;;
        --host) offer=(-A hostname) ;;
        --backend) offer=(-W "slurm torque pbs sge lsf workqueue node") ;;
        --state) offer=(-W "$(_jobmond_states "$command")") ;;
        --by) offer=(-W "user account queue qos size day week month") ;;
        --format) offer=(-W "$(_jobmond_formats "$command")") ;;
        *)
            if [[ $current == -* ]]; then
                offer=(-W "-h --help $(_jobmond_flags "$command")")
            elif [[ -z $command ]]; then
                offer=(-W "$commands")
            else
                return
            fi
            ;;
    esac
    mapfile -t COMPREPLY < <(compgen "${offer[@]}" -- "$current")
}

complete -o default -F _jobmond jobmond
