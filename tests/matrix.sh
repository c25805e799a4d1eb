#!/usr/bin/env bash
# The quick tests at one end of the supported versions: matrix.sh floors|newest PYTHON [PYTEST ARGS]
set -euo pipefail
cd "$(dirname "$0")/.."
end=$1 env=.venv-$1 uv=${UV:-.venv/bin/uv}
"$uv" venv --quiet --clear --python "$2" "$env"
shift 2
install() { "$uv" pip install --quiet --compile-bytecode --python "$env" "$@"; }
pins() { "$uv" pip freeze --quiet --python "$env" | grep -E '^(kedro|numpy|pandas|scikit-learn)=='; }

# First what a project would have, then our package, which must move none of it.
if [ "$end" = floors ]; then
  install "kedro==1.0.*" "pandas==2.1.*" "scikit-learn==1.5.*"
else
  install kedro pandas scikit-learn
fi
before=$(pins)
install --editable .
diff <(echo "$before") <(pins)

# An extra may hold a library back, so the tests run on those that do not.
install --editable ".[nvflare,dask]" --group demo --group dev --constraints <(echo "$before")
install --editable ".[imbalanced]" --constraints <(echo "$before") || echo "imbalanced-learn does not fit."
pins
DO_NOT_TRACK=1 "$env/bin/pytest" -q -m "not slow" "${@:--n2}"
