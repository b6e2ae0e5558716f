package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/tenon-ml/tenon/bench/internal/limits"
	"github.com/tenon-ml/tenon/bench/internal/wire"
)

const tenonName = "tenon"

// A contest is one run of the benchmark.
type contest struct {
	settings
	contenders []*contender  // Tenon first
	probe      *limits.Probe // nil if the limits cannot be measured here
	report     *report
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// run returns an error only if it cannot go on. A contender's failure is in the report.
func run(ctx context.Context, s settings) (*report, error) {
	c := &contest{
		settings: s,
		report:   &report{settings: s, versions: map[string]string{}, unavailable: map[string]error{}},
	}
	defer func() {
		for _, contender := range c.contenders {
			contender.End()
		}
	}()
	if err := c.startContenders(ctx); err != nil {
		return nil, err
	}
	c.probe = limits.For(c.contenders[0].Version, s.threads)
	if c.probe != nil {
		c.report.probe = c.probe.Name
		c.report.memoryRate = c.probe.ReadRate(beyondCaches, 2*s.span)
	}
	for _, w := range s.workloads {
		progress("%s", w.name)
		if err := c.compare(ctx, w); err != nil {
			return nil, fmt.Errorf("%s: %w", w.name, err)
		}
	}
	if s.startup {
		progress("%s", startupName)
		var err error
		c.report.startup, err = measureStartup(ctx, s)
		if err != nil {
			c.report.failures = append(c.report.failures, fmt.Errorf("%s: %w", startupName, err))
		}
	}
	if s.cold != nil {
		progress("%s", coldName)
		var err error
		c.report.coldRows, err = measureCold(ctx, s)
		if err != nil {
			c.report.failures = append(c.report.failures, fmt.Errorf("%s: %w", coldName, err))
		}
	}
	return c.report, ctx.Err()
}

const beyondCaches = 512 << 20

func (c *contest) startContenders(ctx context.Context) error {
	cmd, err := self(ctx, tenonName)
	if err == nil {
		err = c.enter(tenonName, cmd)
	}
	if err != nil || len(c.workloads) == 0 {
		return err
	}
	cache, err := cacheFolder()
	if err != nil {
		return err
	}
	for _, p := range c.peers {
		progress("starting %s", p.name)
		cmd, err := p.command(ctx, p.name, cache)
		if err == nil {
			err = c.enter(p.name, cmd)
		}
		if err != nil {
			c.report.unavailable[p.name] = err
		}
	}
	return ctx.Err()
}

func cacheFolder() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "tenon", "bench"), err
}

func (c *contest) enter(name string, cmd *exec.Cmd) error {
	contender, err := start(name, cmd, c.threads)
	if err == nil {
		c.contenders = append(c.contenders, contender)
		c.report.versions[name] = contender.Version
	}
	return err
}

// An entry is a contender that has a workload ready, and has its results right.
type entry struct {
	*contender
	variant string
}

// compare adds a workload's row to the report.
func (c *contest) compare(ctx context.Context, w workload) error {
	folder, err := os.MkdirTemp("", "tenon-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	task, err := w.writeTask(ctx, folder)
	if err != nil {
		return err
	}
	r := &row{workload: w, seconds: map[string][]float64{}, failed: map[string]bool{}, peaks: map[string]float64{}}
	c.report.rows = append(c.report.rows, r)

	var entries []entry
	var first reference
	for _, contender := range c.contenders {
		if variant, err := c.admit(contender, r, task, &first); err != nil {
			c.report.fail(r, contender.name, err)
		} else if variant != "" {
			entries = append(entries, entry{contender, variant})
		}
	}
	if file, err := os.Stat(task.Model); err == nil && w.gguf != "" {
		r.fileBytes = int(file.Size())
	}
	if !w.sizes.varies() {
		c.compareAtOneSize(r, entries, w.bytes+r.fileBytes+byteCount(task.Inputs, task.Constants, first.files))
	} else if err := c.compareAtNewSizes(r, entries); err != nil {
		return err
	}
	for _, e := range entries {
		r.peaks[e.name] = wire.PeakMemory(e.Pid)
	}
	return ctx.Err()
}

// compareAtOneSize times the entries in turns, and the limits for a call that touches so many bytes.
func (c *contest) compareAtOneSize(r *row, entries []entry, bytes int) {
	for range c.rounds {
		for _, e := range entries {
			if r.failed[e.name] {
				continue
			}
			if seconds, err := c.time(e); err != nil {
				c.report.fail(r, e.name, err)
			} else {
				r.seconds[e.name] = append(r.seconds[e.name], seconds)
			}
			// Next to Tenon's turn, so that both see the machine in the same state.
			if e.name == tenonName && c.probe != nil && r.sweep == "" {
				r.flopRates = append(r.flopRates, c.probe.FLOPS(c.span/2))
				r.readSeconds = append(r.readSeconds, float64(bytes)/c.probe.ReadRate(bytes, c.span/2))
			}
		}
		slices.Reverse(entries)
	}
}

// A reference is the results of the first contender to run a workload.
type reference struct {
	name   string
	files  []wire.File
	arrays []wire.Array
}

// admit loads a task, checks every variant against first, and returns the fastest one,
// or "" if the contender has no program for the task.
func (c *contest) admit(contender *contender, r *row, task wire.Task, first *reference) (fastest string, err error) {
	reply, err := contender.ask(wire.Request{Load: &task})
	if err != nil {
		return "", err
	}
	variants := slices.Sorted(maps.Keys(reply.Results))
	for _, variant := range variants {
		results, err := wire.ReadAll(reply.Results[variant])
		if err != nil {
			return "", err
		}
		if r.clearUndefined != nil {
			r.clearUndefined(results)
		}
		if r.program == "perplexity" {
			perplexity := results[0].Floats[0]
			r.perplexities = append(r.perplexities, fmt.Sprintf("%s (%s) %.3f", contender.name, variant, perplexity))
		}
		if first.name == "" {
			*first = reference{contender.name, reply.Results[variant], results}
		} else if err := r.check(results, first.arrays); err != nil {
			return "", fmt.Errorf("%q disagrees with %s: %w", variant, first.name, err)
		}
	}
	if len(variants) == 1 {
		return variants[0], nil
	}
	// Two turns each, so that one bad moment does not cost a peer its best variant.
	least := math.Inf(1)
	for _, variant := range slices.Repeat(variants, 2) {
		seconds, err := c.time(entry{contender, variant})
		if err != nil {
			return "", err
		}
		if seconds < least {
			least, fastest = seconds, variant
		}
	}
	return fastest, nil
}

func (c *contest) time(e entry) (float64, error) {
	reply, err := e.ask(wire.Request{Variant: e.variant, Span: c.span})
	return reply.Seconds, err
}

// writeTask puts the workload's arrays in folder.
func (w workload) writeTask(ctx context.Context, folder string) (wire.Task, error) {
	task, err := w.task(ctx)
	if err != nil {
		return task, err
	}
	task.Folder = folder
	inputs, constants := w.arrays()
	task.Inputs, err = wire.WriteAll(filepath.Join(folder, "input"), inputs)
	if err != nil {
		return task, err
	}
	task.Constants, err = wire.WriteAll(filepath.Join(folder, "constant"), constants)
	return task, err
}

func byteCount(lists ...[]wire.File) (bytes int) {
	for _, file := range slices.Concat(lists...) {
		bytes += file.Bytes()
	}
	return bytes
}
