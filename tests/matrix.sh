#!/usr/bin/env bash
# Installs into a project's environment, and tests there:
#   matrix.sh floors|newest|kedro-0.19|kedro-0.18 PYTHON [PYTEST ARGS]
set -euo pipefail
cd "$(dirname "$0")/.."
end=$1 env=${MATRIX_ENV:-$PWD/.venv-$1} uv=${UV:-.venv/bin/uv}
"$uv" venv --quiet --clear --python "$2" "$env"
shift 2
export DO_NOT_TRACK=1
install() { "$uv" pip install --quiet --compile-bytecode --python "$env/bin/python" "$@"; }
watched='^(kedro|numpy|pandas|scikit-learn)=='
pins() { "$uv" pip freeze --quiet --python "$env/bin/python" | grep -E "$watched"; }

# First what a project would have, then our package, which must move none of it.
case $end in
  floors) install "kedro==1.0.*" "numpy<2" "pyarrow<26" "pandas==2.1.*" "scikit-learn==1.4.*" ;;
  newest) install kedro pandas scikit-learn ;;
  kedro-0.19)
    # What the spaceflights starter of that release asks for.
    kinds=pandas-csvdataset,pandas-exceldataset,pandas-parquetdataset
    kinds+=,plotly-plotlydataset,plotly-jsondataset,matplotlib-matplotlibwriter
    install "kedro[jupyter]==0.19.12" "kedro-datasets[$kinds]>=3.0" "kedro-viz>=6.7.0" \
      "scikit-learn~=1.5.1" "seaborn~=0.12.1" ;;
  kedro-0.18) install "kedro==0.18.14" "kedro-datasets==1.8.*" pandas pyarrow scikit-learn ;;
  *) echo "No such environment: $end" >&2; exit 2 ;;
esac
before=$(pins) everything=$(watched='==' pins)
install --editable .
diff <(echo "$before") <(pins)

if [[ $end = kedro-* ]]; then
  # Here no package at all may move. This prints those that did.
  if grep -vxFf <(watched='==' pins) <<< "$everything"; then exit 1; fi
  "$env/bin/python" tests/old_kedro_check.py
  if [ "$end" = kedro-0.18 ]; then exit; fi
fi

# An extra may hold a library back, so the tests run on those that do not.
install --editable ".[nvflare,dask]" --group demo --group dev --constraints <(echo "$before")
install --editable ".[imbalanced]" --constraints <(echo "$before") || echo "imbalanced-learn does not fit."
pins
if [ "$end" = kedro-0.19 ] && [ $# = 0 ]; then set -- -n2 tests/plugin; fi
"$env/bin/pytest" -q -m "not slow" "${@:--n2}"
