// Gomlx is the benchmark's process for the pure Go back end of github.com/gomlx/compute.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/gobackend"
	"github.com/gomlx/compute/shapes"

	"github.com/tenon-ml/tenon/bench/internal/wire"
)

func main() {
	// What the library prints must not be among the replies.
	replies := os.Stdout
	os.Stdout = os.Stderr
	backend := must(gobackend.New(fmt.Sprintf("parallelism=%d", runtime.GOMAXPROCS(0))))
	err := wire.Serve(os.Stdin, replies, version(), func(
		task wire.Task, inputs, constants []wire.Array,
	) (variants map[string]wire.Variant, err error) {
		defer func() {
			if failure := recover(); failure != nil {
				err = fmt.Errorf("%v", failure)
			}
		}()
		return load(backend, task, inputs, constants), nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

// must lets graphs be written as expressions. Its panic becomes the task's error.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func version() string {
	info, _ := debug.ReadBuildInfo()
	for _, module := range info.Deps {
		if module.Path == "github.com/gomlx/compute" {
			return "compute " + module.Version + ", " + info.GoVersion
		}
	}
	return info.GoVersion
}

func load(backend compute.Backend, task wire.Task, inputs, constants []wire.Array) map[string]wire.Variant {
	variants := map[string]wire.Variant{}
	for form, program := range programs[task.Program] {
		builder := backend.Builder(task.Program)
		g := graph{Function: builder.Main(), model: task.Model}
		var buffers []compute.Buffer
		for i, a := range inputs {
			shape := shapes.Make(dtypes.Float32, a.Sizes...)
			if a.Ints != nil {
				shape.DType = dtypes.Int64
			}
			g.x = append(g.x, must(g.Parameter(fmt.Sprint("x", i), shape, nil)))
			buffers = append(buffers, must(backend.BufferFromFlatData(0, a.Values(), shape)))
		}
		for _, a := range constants {
			g.c = append(g.c, must(g.Constant(a.Values(), a.Sizes...)))
		}
		check(g.Return(program(g), nil))
		variants[fmt.Sprint("form", form)] = variantOf(must(builder.Compile()), buffers)
	}
	return variants
}

func variantOf(program compute.Executable, inputs []compute.Buffer) wire.Variant {
	donated := make([]bool, len(inputs))
	return wire.Variant{
		Call: func() error {
			results, err := program.Execute(inputs, donated, 0)
			for _, result := range results {
				err = errors.Join(err, result.Finalize())
			}
			return err
		},
		Results: func() (arrays []wire.Array, err error) {
			results, err := program.Execute(inputs, donated, 0)
			for _, result := range results {
				arrays = append(arrays, arrayOf(result))
			}
			return arrays, err
		},
	}
}

func arrayOf(buffer compute.Buffer) wire.Array {
	a := wire.Array{Sizes: must(buffer.Shape()).Dimensions}
	switch values := must(buffer.Data()).(type) {
	case []float32:
		a.Floats = values
	case []int32:
		for _, v := range values {
			a.Ints = append(a.Ints, int64(v))
		}
	case []int64:
		a.Ints = values
	}
	return a
}
