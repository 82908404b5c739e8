# Bash completion for jobmond(8).

_jobmond_flags() {
    local shared="-c --config --backend --target --history" saved="--input --demo"
    local period="--since --until --month"
    case $1 in
        jobs) echo "$shared $saved $period --user --queue --host --state --wasteful --format" ;;
        report) echo "$shared $saved $period --by --format -o --output" ;;
        import) echo "$shared $saved --format" ;;
        check) echo "$shared" ;;
        request) echo "--format" ;;
        topology) echo "--job --pid --seconds --interval --processes --format -o --output" ;;
        scaling) echo "--format -o --output" ;;
        *) echo "$shared $saved -p --pidfile --once -n --dry-run --format --record -v --version" ;;
    esac
}

_jobmond_formats() {
    case $1 in
        jobs) echo "table text json csv" ;;
        report) echo "text json csv html" ;;
        import) echo "text json" ;;
        request) echo "table json" ;;
        topology | scaling) echo "text json html" ;;
        *) echo "table json gmetric" ;;
    esac
}

_jobmond() {
    local commands="jobs report import check request topology scaling"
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
        --target | --queue | --since | --until | --month | --job | --pid | --seconds | --interval | --processes)
            compopt +o default 2>/dev/null
            return
            ;;
        --user) offer=(-A user) ;;
        --host) offer=(-A hostname) ;;
        --backend) offer=(-W "slurm torque pbs workqueue node") ;;
        --state) offer=(-W "running queued held suspended completed failed unknown cancelled timeout out_of_memory requeued ending") ;;
        --by) offer=(-W "user account queue") ;;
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
