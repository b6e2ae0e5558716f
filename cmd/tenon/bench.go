package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx"
)

// After the first run, a model runs for benchSpan, within these numbers of times.
const (
	benchSpan            = time.Second
	fewestRuns, mostRuns = 5, 1000
)

func benchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench M.onnx",
		Short: "Time an ONNX model",
		Long: "Time the loading of an ONNX model, its first run, which compiles it and packs its weights,\n" +
			"and the median of about a second of later runs.",
		Example: "  tenon bench model.onnx --input pixel_values=image.npy --json",
		Args:    cobra.ExactArgs(1),
	}
	files, asJSON := inputFlag(cmd), cmd.Flags().Bool("json", false, "print one JSON object, in microseconds")
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		options, err := deviceOptions(cmd)
		if err != nil {
			return err
		}
		t, err := timeModel(cmd.Context(), args[0], files, options)
		if err != nil {
			return err
		}
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(t)
		}
		const table = "load       %10d µs\nfirst run  %10d µs\nmedian run %10d µs\n"
		_, err = fmt.Fprintf(cmd.OutOrStdout(), table, t.Load, t.First, t.Median)
		return err
	})
	return cmd
}

type timings struct {
	Load   int64 `json:"load_us"`
	First  int64 `json:"first_us"`
	Median int64 `json:"median_us"`
}

func microsecondsSince(start time.Time) int64 {
	return time.Since(start).Round(time.Microsecond).Microseconds()
}

func timeModel(ctx context.Context, path string, files inputFiles, options []tenon.Option) (t timings, err error) {
	start := time.Now()
	model, err := onnx.Load(path, onnx.Options{Compile: options})
	t.Load = microsecondsSince(start)
	if err != nil {
		return t, err
	}
	inputs, err := files.values(model)
	if err != nil {
		return t, err
	}
	timeRun := func() (int64, error) {
		start := time.Now()
		outputs, err := model.RunValues(ctx, inputs)
		defer tenon.Release(outputs)
		return microsecondsSince(start), err
	}
	t.First, err = timeRun()
	if err != nil {
		return t, err
	}
	var runs []int64
	for start = time.Now(); len(runs) < fewestRuns || len(runs) < mostRuns && time.Since(start) < benchSpan; {
		elapsed, err := timeRun()
		if err != nil {
			return t, err
		}
		runs = append(runs, elapsed)
	}
	slices.Sort(runs)
	t.Median = runs[len(runs)/2]
	return t, nil
}
