package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// coldName picks, as if it were a workload, the cost of each imported model's first result in a new process.
const coldName = "onnx-startup"

// coldRun is what a process tells of its first result. peers/cold_onnxruntime.py is ONNX Runtime's side.
type coldRun struct {
	Began float64 `json:"began"` // Unix seconds; 0 for the start of the process
	Ended float64 `json:"ended"`
	Peak  float64 `json:"peak"` // bytes; 0 where the system does not tell
}

// A coldRow has a value for each round, of Tenon and then of ONNX Runtime.
type coldRow struct {
	name           string
	seconds, peaks [2][]float64
}

type coldRows []coldRow

func measureCold(ctx context.Context, s settings) (rows coldRows, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	python, err := findPython(ctx, filepath.Join(cache, "tenon", "bench", "venv"))
	if err != nil {
		return nil, err
	}
	for _, w := range s.cold {
		row, err := coldRowOf(ctx, s, w, python)
		if err != nil {
			return rows, fmt.Errorf("%s: %w", w.name, err)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func coldRowOf(ctx context.Context, s settings, w workload, python string) (coldRow, error) {
	row := coldRow{name: w.name}
	folder, err := os.MkdirTemp("", "tenon-bench-")
	if err != nil {
		return row, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	task, err := w.writeTask(ctx, folder)
	if err != nil {
		return row, err
	}
	for range s.rounds {
		ours, err := self(ctx, "cold")
		if err != nil {
			return row, err
		}
		theirs := command(ctx, nil, python, filepath.Join("peers", "cold_onnxruntime.py"))
		for i, cmd := range []*exec.Cmd{ours, theirs} {
			run, err := runCold(cmd, task, s.threads)
			if err != nil {
				return row, err
			}
			row.seconds[i], row.peaks[i] = append(row.seconds[i], run.Ended-run.Began), append(row.peaks[i], run.Peak)
		}
	}
	return row, nil
}

func runCold(cmd *exec.Cmd, task wire.Task, threads int) (run coldRun, err error) {
	text, err := json.Marshal(task)
	if err != nil {
		return run, err
	}
	cmd.Args = append(cmd.Args, string(text))
	cmd.Env = append(cmd.Env, threadSettings(threads)...)
	cmd.Stderr = os.Stderr
	started := unixSeconds()
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &run)
	}
	run.Began = max(run.Began, started)
	return run, err
}

func unixSeconds() float64 { return float64(time.Now().UnixMicro()) / 1e6 }

func serveCold() error {
	var task wire.Task
	if err := json.Unmarshal([]byte(os.Args[1]), &task); err != nil {
		return err
	}
	inputs, err := wire.ReadAll(task.Inputs)
	if err != nil {
		return err
	}
	variant, err := loadONNX(task, tensorsOf(inputs), nil)
	if err != nil {
		return err
	}
	if err := variant.Call(); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(coldRun{Ended: unixSeconds(), Peak: wire.PeakMemory(os.Getpid())})
}

func (rows coldRows) String() string {
	var text strings.Builder
	text.WriteString("From the start of a process to its first result. ")
	text.WriteString("ONNX Runtime's figures leave out Python and its imports\n")
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "workload\ttenon\tonnxruntime\tratio\ttenon's peak\tonnxruntime's\t\n")
	for _, row := range rows {
		ours, theirs := wire.Median(row.seconds[0]), wire.Median(row.seconds[1])
		fmt.Fprintf(table, "%s\t%.0f ms\t%.0f ms\t%.2fx\t%.0f MB\t%.0f MB\t\n",
			row.name, ours*1e3, theirs*1e3, theirs/ours, wire.Median(row.peaks[0])/1e6, wire.Median(row.peaks[1])/1e6)
	}
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String()
}
