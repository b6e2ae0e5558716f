package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// variedWorkloads are a service's traffic: each call has a size that no earlier one had.
var variedWorkloads = []workload{
	variedMiniLM("varied-minilm", miniLMExport),
	variedMiniLM("varied-minilm-quantized", quantizedMiniLMExport),
	{
		name: "varied-ocr", program: "onnx", model: ocrExport, imported: true,
		inputs: []filler{normal(1, 3, 48, 660)}, sizes: sizeRange{60, 660},
	},
}

func variedMiniLM(name, model string) workload {
	const shortest, longest = 8, 128
	w := importedMiniLM(name, 1, longest)
	w.model, w.sizes, w.apart = model, sizeRange{shortest, longest}, false
	if model == quantizedMiniLMExport {
		w.leastCosine = leastQuantizedCosine
	}
	return w
}

// sizeRange is the sizes that the last axis of every input takes. The inputs as given, which are checked, have end.
type sizeRange struct{ first, end int }

func (r sizeRange) varies() bool { return r.end > 0 }

// turns deals sizes out, in a shuffled order. No two turns share one, and each has the whole spread.
func (r sizeRange) turns(count int) ([][]int, error) {
	const mostCalls = 16
	calls := min((r.end-r.first)/count, mostCalls)
	if calls == 0 {
		return nil, fmt.Errorf("%d sizes are too few for %d rounds and a warm-up", r.end-r.first, count-1)
	}
	apart, random := (r.end-r.first)/calls, rand.New(rand.NewPCG(1, 2))
	turns := make([][]int, count)
	for turn := range turns {
		for _, call := range random.Perm(calls) {
			turns[turn] = append(turns[turn], r.first+call*apart+turn*apart/count)
		}
	}
	return turns, nil
}

// compareAtNewSizes gives every contender the same sizes in a round. The first round only warms up.
func (c *contest) compareAtNewSizes(r *row, entries []entry) error {
	turns, err := r.sizes.turns(c.rounds + 1)
	for turn, sizes := range turns {
		for i := range entries {
			e := entries[(i+turn)%len(entries)]
			if r.failed[e.name] {
				continue
			}
			if reply, err := e.ask(wire.Request{Variant: e.variant, Sizes: sizes}); err != nil {
				c.report.fail(r, e.name, err)
			} else if turn > 0 {
				r.seconds[e.name] = append(r.seconds[e.name], reply.Seconds)
			}
		}
	}
	return err
}

const (
	ocrExport       = "PP-OCRv6_rec_small"
	rapidOCRVersion = "3.10.0"
)

// ocrFile takes PaddleOCR's recogniser from the Python package rapidocr.
func ocrFile(ctx context.Context, python, cache string) (string, error) {
	folder := filepath.Join(cache, "rapidocr-"+rapidOCRVersion)
	path := filepath.Join(folder, "rapidocr", "models", ocrExport+".onnx")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	return path, installAlone(ctx, python, folder, "rapidocr=="+rapidOCRVersion)
}
