// Each script asks the command at every Tab, so it never goes stale, and none evaluates the answer.

const BASH = `_cordon() {
  local line=\${COMP_LINE:0:COMP_POINT} words=() word='' quote='' char i
  # Bash breaks COMP_WORDS at : = and @, which names may hold, so the line is split here.
  for ((i = 0; i < \${#line}; i++)); do
    char=\${line:i:1}
    if [[ $char == "$quote" ]]; then quote=''
    elif [[ $char == "\\\\" && $quote != "'" ]]; then word+=\${line:(++i):1}
    elif [[ -z $quote && $char == [\\'\\"] ]]; then quote=$char
    elif [[ -z $quote && $char == [[:space:]] ]]; then [[ -z $word ]] || words+=("$word"); word=''
    else word+=$char
    fi
  done
  # Only the part of the word that is in $2 gets replaced.
  local replaced=\${2//[\\\\\\'\\"]/} found
  local kept=\${word%"$replaced"}
  COMPREPLY=()
  while IFS=$'\\t' read -r found _; do
    found=\${found#"$kept"}
    [[ -n $quote ]] || found=\${found// /\\\\ }
    COMPREPLY+=("$found")
  done < <(cordon completion bash -- "\${words[@]:1}" "$word" 2>/dev/null)
}
complete -o default -F _cordon cordon`;

const ZSH = `#compdef cordon
_cordon() {
  local line
  local -a found
  for line in \${(f)"$(cordon completion zsh -- "\${(@Q)words[2,CURRENT-1]}" "\${(Q)PREFIX}" 2>/dev/null)"}; do
    found+=("\${\${line//:/\\\\:}/$'\\t'/:}")
  done
  if (( $#found )); then _describe cordon found; else _files; fi
}
if [[ $funcstack[1] == _cordon ]]; then _cordon "$@"; else compdef _cordon cordon; fi`;

const FISH = `function __cordon_complete
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l partial (commandline --current-token --cut-at-cursor)
    set -l plain (string unescape -- $partial)
    set -l found (cordon completion fish -- $words[2..] "$plain" 2>/dev/null)
    if set -q found[1]
        printf '%s\\n' $found
    else
        __fish_complete_path $partial
    end
end
complete --command cordon --no-files --arguments '(__cordon_complete)'`;

export const COMPLETION_SCRIPTS = { bash: BASH, zsh: ZSH, fish: FISH };
