"""Record the top texts of every neuron of bert-base-uncased: `python -m scripts.index_neurons`."""

import bertviz_core as bv
from bertviz_core.analysis.neurons.corpus import INDEX_FILE, corpus_sentences, save_index
from bertviz_core.analysis.neurons.index import index_neurons

if __name__ == "__main__":
    model = bv.load(device="cpu")
    save_index(model, index := index_neurons(model, corpus_sentences()))
    assert not index.notes, index.notes  # the file has no place for them
    print(f"Wrote {INDEX_FILE}: {INDEX_FILE.stat().st_size:,} bytes for {len(index.texts):,} texts.")
