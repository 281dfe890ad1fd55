/// The script for zsh. It works as a file `_vaultctl` on `fpath`, or sourced after `compinit`.
enum ZshCompletion {
    static var script: String {
        #"""
        #compdef vaultctl
        # Completion of vaultctl for zsh, from `vaultctl completions zsh`.

        \#(CompletionTable.function { entry in entry.help.map { "\(entry.word):\($0)" } ?? entry.word })

        _vaultctl() {
            local index word topic= flag= kind= named= ended= vault= account=
            local -a reply operands offered query expl

            for ((index = 2; index < CURRENT; index++)); do
                word=${(Q)words[index]}
                if [[ -z $flag && -z $ended ]]; then
                    case $word in
                        --*=*) flag=${word%%=*} word=${word#*=} ;;
                        -a?*) flag=-a word=${word:2} ;;
                    esac
                fi
                if [[ -n $flag ]]; then
                    case $flag in
                        --vault) vault=$word ;;
                        --account | -a) account=$word ;;
                    esac
                    flag=
                elif [[ -z $ended && $word == -- ]]; then
                    ended=1
                    if _vaultctl_table "runs:$topic"; then
                        shift $index words
                        ((CURRENT -= index))
                        _normal
                        return
                    fi
                elif [[ -z $ended && $word == -?* ]]; then
                    if _vaultctl_table "value:${topic}:$word" || _vaultctl_table "value:global:$word"; then flag=$word; fi
                elif [[ -n $named ]]; then
                    operands+=("$word")
                else
                    topic+=${topic:+ }$word
                    if _vaultctl_table "operands:$topic"; then named=1; fi
                fi
            done
            if [[ -z $flag && -z $ended && $PREFIX == --*=* ]]; then
                flag=${PREFIX%%=*}
                compset -P 1 '*='
            fi

            if [[ -n $flag ]]; then
                if _vaultctl_table "value:${topic}:$flag" || _vaultctl_table "value:global:$flag"; then kind=$reply[1]; fi
            elif [[ -z $ended && $PREFIX == -* ]]; then
                for word in "$topic" global; do _vaultctl_table "options:$word" && offered+=("${reply[@]}"); done
                _describe -t options option offered
                return
            elif [[ -n $named ]]; then
                _vaultctl_table "operands:$topic"
                kind=${reply[$#operands + 1]:-$reply[-1]}
            else
                _vaultctl_table "words:$topic" && _describe -t commands command reply
                return
            fi
            if [[ $kind == '='* ]] && compset -P 1 '*='; then kind=${kind:1}; fi

            case $vault in
                '~/'* | '$HOME/'* | '${HOME}/'*) vault=$HOME/${vault#*/} ;;
            esac
            query=(\#(CompletionTable.query) ${vault:+"--vault=$vault"})
            case $kind in
                item)
                    offered=(${(f)"$($query ${account:+"--account=$account"} list </dev/null 2>/dev/null)"})
                    _wanted items expl item compadd -a offered ;;
                account)
                    offered=(${(f)"$($query account list </dev/null 2>/dev/null | sed -E 's/  +[a-z-]+(  .*)?$//')"})
                    _wanted accounts expl account compadd -a offered ;;
                topic) _vaultctl_table "words:$operands" && _describe -t commands command reply ;;
                file) _files ;;
                directory) _files -/ ;;
                ,*) _wanted values expl value compadd -- ${(s:,:)kind} ;;
                *) return 1 ;;
            esac
        }

        if [[ $funcstack[1] == _vaultctl ]]; then _vaultctl "$@"; else compdef _vaultctl vaultctl; fi

        """#
    }
}
