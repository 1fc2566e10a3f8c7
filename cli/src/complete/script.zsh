#compdef kubectl-botscreen
_kubectl-botscreen() {
  local line directive
  local -a choices suffix
  for line in "${(@f)$(kubectl-botscreen __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)}"; do
    case $line in
      :*) directive=$line ;;
      *) line=${line//:/\\:}; choices+=("${line/$'\t'/:}") ;;
    esac
  done
  [[ $directive == :2 ]] && suffix=(-S '')
  compset -P 1 '-*='
  if (( $#choices )); then
    _describe botscreen choices "${suffix[@]}"
  elif [[ $directive == :0 ]]; then
    _files
  fi
}
if [[ $funcstack[1] == _kubectl-botscreen ]]; then
  _kubectl-botscreen
else
  compdef _kubectl-botscreen kubectl-botscreen
fi
