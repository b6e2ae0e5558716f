package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
	"github.com/tenon-ml/tenon/models/bert"
)

// startupName picks the measures of Tenon alone, as if they were a workload.
const startupName = "minilm-startup"

// startup is what MiniLM costs beyond its steady calls. Its slices have a value for each new process.
type startup struct {
	weightBytes  float64
	firstResult  []float64 // seconds
	peakOne      []float64 // bytes; 0 where the system does not tell
	peakMany     []float64
	newShapeCost [][]float64 // seconds, for each of newShapes
}

// newShapes are batch sizes and lengths, small so that the calls' own spread hides little.
var newShapes = [][2]int{{1, 5}, {1, 19}, {2, 8}, {1, 33}, {3, 11}, {1, 47}, {5, 6}, {2, 27}, {1, 64}, {4, 14}}

const manyTexts = 32

// measureStartup starts a process for each round, which serveStartup drives.
func measureStartup(ctx context.Context, s settings) (*startup, error) {
	folder, err := modelFolder(ctx, miniLMName)
	if err != nil {
		return nil, err
	}
	weights, err := os.Stat(filepath.Join(folder, "model.safetensors"))
	if err != nil {
		return nil, err
	}
	m := &startup{weightBytes: float64(weights.Size()), newShapeCost: make([][]float64, len(newShapes))}
	for range s.rounds {
		cmd, err := self(ctx, "startup")
		if err != nil {
			return nil, err
		}
		cmd.Args, cmd.Env = append(cmd.Args, folder), append(cmd.Env, threadSettings(s.threads)...)
		cmd.Stderr = os.Stderr
		began := time.Now()
		output, err := cmd.Output()
		if err != nil {
			return nil, err
		}
		var run startupRun
		if err := json.Unmarshal(output, &run); err != nil {
			return nil, err
		}
		m.firstResult = append(m.firstResult, run.FirstResult.Sub(began).Seconds())
		m.peakOne, m.peakMany = append(m.peakOne, run.PeakOne), append(m.peakMany, run.PeakMany)
		for i, cost := range run.NewShapeCost {
			m.newShapeCost[i] = append(m.newShapeCost[i], cost)
		}
	}
	return m, nil
}

// startupRun is what one process tells of itself.
type startupRun struct {
	FirstResult       time.Time
	PeakOne, PeakMany float64
	NewShapeCost      []float64
}

func serveStartup() error {
	ctx := context.Background()
	model, err := bert.Load(ctx, os.Args[1], bert.Options{})
	if err != nil {
		return err
	}
	const sentence = "The quick brown fox jumps over the lazy dog. " // 10 tokens
	if _, err := model.Embed(ctx, []string{sentence}); err != nil {
		return err
	}
	run := startupRun{FirstResult: time.Now(), PeakOne: wire.PeakMemory(os.Getpid())}
	for _, shape := range newShapes {
		cost, err := firstCallCost(ctx, model, shape[0], shape[1])
		if err != nil {
			return err
		}
		run.NewShapeCost = append(run.NewShapeCost, cost)
	}
	if _, err := model.Embed(ctx, slices.Repeat([]string{strings.Repeat(sentence, 12)}, manyTexts)); err != nil {
		return err
	}
	run.PeakMany = wire.PeakMemory(os.Getpid())
	return json.NewEncoder(os.Stdout).Encode(run)
}

// firstCallCost returns how many seconds longer the first call on a shape takes than later ones.
func firstCallCost(ctx context.Context, model *bert.Model, batch, length int) (float64, error) {
	ids := tokens(batch, length)(rand.New(rand.NewPCG(1, 2)))
	in := bert.Input{
		IDs:     tenon.FromSlice(ids.Ints, ids.Sizes...),
		Lengths: tenon.FromSlice(slices.Repeat([]int32{int32(length)}, batch)),
	}
	call := variantOf(func() (tenon.Tensor, error) { return model.Encode(ctx, in) }).Call
	seconds := make([]float64, 4)
	for i := range seconds {
		began := time.Now()
		if err := call(); err != nil {
			return 0, err
		}
		seconds[i] = time.Since(began).Seconds()
	}
	return seconds[0] - wire.Median(seconds[1:]), nil
}

func (m *startup) String() string {
	var costs []float64
	for _, rounds := range m.newShapeCost {
		costs = append(costs, wire.Median(rounds)*1e3)
	}
	text := fmt.Sprintf("Tenon alone with MiniLM, the median of %d processes\n", len(m.firstResult))
	text += fmt.Sprintf("  from process start to the first vector   %.0f ms\n", wire.Median(m.firstResult)*1e3)
	text += fmt.Sprintf("  extra time of a call on a new shape      %.2f ms, and %.2f ms at the worst of %d shapes\n",
		wire.Median(costs), slices.Max(costs), len(costs))
	peak := func(rounds []float64) string {
		bytes := wire.Median(rounds)
		if bytes == 0 {
			return "not known on this system"
		}
		return fmt.Sprintf("%.0f MB, %.2f times the weights", bytes/1e6, bytes/m.weightBytes)
	}
	text += fmt.Sprintf("  peak memory, one sentence                %s\n", peak(m.peakOne))
	return text + fmt.Sprintf("  peak memory, then %d texts of 122 tokens %s\n", manyTexts, peak(m.peakMany))
}
