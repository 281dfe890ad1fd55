/// The script for bash 4.4 or later. It does not need the bash-completion package.
enum BashCompletion {
    static var script: String {
        #"""
        # Completion of vaultctl for bash, from `vaultctl completions bash`.

        \#(CompletionTable.function(spelling: \.word))

        # Splits a line into `words` without its quoting, and leaves an open quote in `quote`. Nothing is evaluated.
        # COMP_WORDS will not do, since it keeps the quoting and splits at each = and colon.
        _vaultctl_split() {
            local index char word= begun=
            words=() quote=
            for ((index = 0; index < ${#1}; index++)); do
                char=${1:index:1}
                if [[ $char == "$quote" ]]; then
                    quote=
                elif [[ $char == \\ && ( -z $quote || $quote == \" && ${1:index+1:1} == [\\\"\$\`] ) ]]; then
                    index=$((index + 1))
                    word+=${1:index:1}
                elif [[ -z $quote && $char == [\'\"] ]]; then
                    quote=$char
                elif [[ -z $quote && $char == [[:space:]] ]]; then
                    if [[ $begun ]]; then words+=("$word"); fi
                    word= begun=
                    continue
                else
                    word+=$char
                fi
                begun=1
            done
            words+=("$word")
        }

        # Offers those arguments that start with `current`, quoted so that the shell takes each as text.
        _vaultctl_offer() {
            local word escaped=\'\\\'\'
            for word; do
                [[ $word == "$current"* ]] || continue
                word=$lead$word
                word=${word:kept}
                case $quote in
                    \') word=${word//\'/"$escaped"} ;;
                    \")
                        word=${word//\\/'\\'} word=${word//\"/'\"'} word=${word//\$/'\$'} word=${word//\`/'\`'}
                        word=${word//\!/'"\!"'} ;;
                    *) if [[ $word ]]; then printf -v word %q "$word"; fi ;;
                esac
                # Readline takes a quote at either end for the one that is open, and then leaves that out.
                if [[ $quote && $word == "$quote"* ]]; then word=$quote$word; fi
                if [[ $quote && $word == *"$quote" ]]; then word+=$quote; fi
                COMPREPLY+=("$word")
            done
        }

        _vaultctl() {
            local line=${COMP_LINE:0:COMP_POINT} words quote reply word current kept lead=
            local topic= flag= kind= named= ended= vault= account= operands=()
            COMPREPLY=()
            # Readline replaces only $2, which may be just the end of the word.
            _vaultctl_split "${line%"${2-}"}"
            kept=${#words[-1]}
            _vaultctl_split "$line"
            current=${words[-1]}

            for word in "${words[@]:1:${#words[@]}-2}"; do
                if [[ -z $flag && -z $ended ]]; then
                    case $word in
                        --*=*) flag=${word%%=*} word=${word#*=} ;;
                        -a?*) flag=-a word=${word:2} ;;
                    esac
                fi
                if [[ $flag ]]; then
                    case $flag in
                        --vault) vault=$word ;;
                        --account | -a) account=$word ;;
                    esac
                    flag=
                elif [[ -z $ended && $word == -- ]]; then
                    ended=1
                elif [[ -z $ended && $word == -?* ]]; then
                    if _vaultctl_table "value:$topic:$word" || _vaultctl_table "value:global:$word"; then flag=$word; fi
                elif [[ $named ]]; then
                    operands+=("$word")
                else
                    topic+=${topic:+ }$word
                    if _vaultctl_table "operands:$topic"; then named=1; fi
                fi
            done
            if [[ -z $flag && -z $ended && $current == --*=* ]]; then
                flag=${current%%=*} lead=${current%%=*}= current=${current#*=}
            fi

            if [[ $flag ]]; then
                if _vaultctl_table "value:$topic:$flag" || _vaultctl_table "value:global:$flag"; then kind=${reply[0]}; fi
            elif [[ $ended ]] && _vaultctl_table "runs:$topic"; then
                kind=file
                if [[ ${words[-2]} == -- && $current != */* ]]; then kind=program; fi
            elif [[ -z $ended && $current == -* ]]; then
                for word in "$topic" global; do _vaultctl_table "options:$word" && _vaultctl_offer "${reply[@]}"; done
            elif [[ $named ]]; then
                _vaultctl_table "operands:$topic"
                kind=${reply[${#operands[@]}]:-${reply[-1]}}
            else
                _vaultctl_table "words:$topic" && _vaultctl_offer "${reply[@]}"
            fi
            if [[ $kind == =* && $current == *=* ]]; then kind=${kind#=} lead+=${current%%=*}= current=${current#*=}; fi

            case $vault in
                \~/*) vault=$HOME/${vault#*/} ;;
                \$HOME/* | \$\{HOME\}/*) vault=$HOME/${vault#*/} ;;
            esac
            local query=(\#(CompletionTable.query) ${vault:+"--vault=$vault"})
            reply=()
            case $kind in
                item)
                    mapfile -t reply < <("${query[@]}" ${account:+"--account=$account"} list -- \
                        "${current%"${current##*/}"}" </dev/null 2>/dev/null) ;;
                account) mapfile -t reply < <("${query[@]}" account list </dev/null 2>/dev/null | sed -E 's/  +[a-z-]+(  .*)?$//') ;;
                topic) _vaultctl_table "words:${operands[*]}" ;;
                program) mapfile -t reply < <(compgen -c -- "$current") ;;
                file) compopt -o default ;;
                directory) compopt -o dirnames ;;
                ,*) IFS=, read -ra reply <<<"${kind#,}" ;;
            esac
            _vaultctl_offer "${reply[@]}"
        }

        complete -F _vaultctl vaultctl

        """#
    }
}
