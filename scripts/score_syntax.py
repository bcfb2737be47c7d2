"""Make the syntax scores that ship with the package: `python -m scripts.score_syntax en_ewt-ud-dev.conllu`.

The file is the development set of github.com/UniversalDependencies/UD_English-EWT, at commit 15d613d.
"""

import argparse
from pathlib import Path

from tqdm import tqdm

import bertviz_core as bv
from bertviz_core.analysis.heads.shipped_syntax import SHIPPED, SHIPPED_MODEL, as_json
from bertviz_core.analysis.heads.syntax import score_syntax
from bertviz_core.text.files.treebank import read_treebank

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebank", type=Path)
    path = parser.parse_args().treebank
    sentences = read_treebank([(path.name, path.read_bytes())]).sentences
    with tqdm(total=len(sentences), unit=" sentences") as bar:
        scores = score_syntax(bv.load(SHIPPED_MODEL, "cpu"), sentences, lambda done, _: bar.update(done - bar.n))
    SHIPPED.write_text(as_json(scores), encoding="utf-8")
    print(scores.best().to_string(index=False, float_format="%.3f"))
