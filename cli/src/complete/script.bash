# shellcheck shell=bash
_kubectl_botscreen() {
  local typed=${COMP_LINE:0:COMP_POINT} words line
  # COMP_WORDS is split at = and : too.
  read -ra words <<<"$typed"
  [[ $typed == *[[:space:]] ]] && words+=("")
  COMPREPLY=()
  while IFS= read -r line; do
    case $line in
      :0) compopt -o default 2>/dev/null ;;
      :2) compopt -o nospace 2>/dev/null ;;
      :*) ;;
      *) COMPREPLY+=("${line%%$'\t'*}") ;;
    esac
  done < <(kubectl-botscreen __complete "${words[@]:1}" 2>/dev/null)
}
complete -F _kubectl_botscreen kubectl-botscreen
