// Gonum is the benchmark's process for gonum's LAPACK. That has only F64, so F32 is converted outside the timing.
package main

import (
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/tenon-ml/tenon/bench/internal/wire"
)

func main() {
	if err := wire.Serve(os.Stdin, os.Stdout, version(), load); err != nil {
		log.Fatal(err)
	}
}

func version() string {
	info, _ := debug.ReadBuildInfo()
	for _, module := range info.Deps {
		if module.Path == "gonum.org/v1/gonum" {
			return module.Version
		}
	}
	return ""
}

// A program works on one entry of a batch.
type program struct {
	// results gives the sizes of each, from those of the inputs.
	results func(inputs []blas64.General) [][]int
	// prepare returns one thread's function, which keeps its workspace from call to call.
	prepare func(inputs []blas64.General) func(inputs []blas64.General, results [][]float64)
}

func load(task wire.Task, inputs, _ []wire.Array) (map[string]wire.Variant, error) {
	p, ok := programs[task.Program]
	if !ok {
		return nil, nil
	}
	batch := inputs[0].Sizes[:len(inputs[0].Sizes)-2]
	count := wire.Count(batch)
	var whole []blas64.General
	for _, a := range inputs {
		rows, columns := a.Sizes[len(batch)], a.Sizes[len(batch)+1]
		whole = append(whole, blas64.General{Rows: rows, Cols: columns, Stride: columns, Data: a.Widened()})
	}
	var results []wire.Array
	for _, own := range p.results(whole) {
		sizes := slices.Concat(batch, own)
		results = append(results, wire.Array{Sizes: append([]int{}, sizes...), Doubles: make([]float64, wire.Count(sizes))})
	}
	threads := min(runtime.GOMAXPROCS(0), count)
	var shares []func()
	for thread := range threads {
		run, in, out := p.prepare(whole), slices.Clone(whole), make([][]float64, len(results))
		shares = append(shares, func() {
			for entry := thread * count / threads; entry < (thread+1)*count/threads; entry++ {
				for i, m := range whole {
					in[i].Data = m.Data[entry*m.Rows*m.Cols:][:m.Rows*m.Cols]
				}
				for i, result := range results {
					size := len(result.Doubles) / count
					out[i] = result.Doubles[entry*size:][:size]
				}
				run(in, out)
			}
		})
	}
	call := func() error {
		var group sync.WaitGroup
		for _, share := range shares {
			group.Go(share)
		}
		group.Wait()
		return nil
	}
	return map[string]wire.Variant{"lapack": {
		Call:    call,
		Results: func() ([]wire.Array, error) { return typedLike(inputs[0], results), nil },
	}}, nil
}

func typedLike(input wire.Array, results []wire.Array) (typed []wire.Array) {
	if input.Doubles != nil {
		return results
	}
	for _, result := range results {
		narrow := wire.Array{Sizes: result.Sizes}
		for _, v := range result.Doubles {
			narrow.Floats = append(narrow.Floats, float32(v))
		}
		typed = append(typed, narrow)
	}
	return typed
}
