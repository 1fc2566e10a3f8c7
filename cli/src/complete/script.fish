function __kubectl_botscreen
    set -l words (commandline -opc)
    set -e words[1]
    set -l current (commandline -ct)
    set -l flag (string match -r -- '^-[^=]*=' "$current")
    for line in (kubectl-botscreen __complete $words "$current" 2>/dev/null)
        switch $line
            case :0
                __fish_complete_path "$current"
            case ':*'
            case '*'
                printf '%s\n' "$flag$line"
        end
    end
end
complete -c kubectl-botscreen -f -a '(__kubectl_botscreen)'
