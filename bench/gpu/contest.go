package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tenon-ml/tenon/bench/internal/wire"
)

const tenonName, referenceName = "Tenon", "Tenon's CPU"

// A precision is what the operands of products are rounded to, with the relative error that it may cause.
type precision struct {
	name      string
	tolerance float64
}

// F32 allows for sums in another order, and not for TF32, which errs by 3e-4 in one product.
var f32, bf16 = precision{"f32", 1e-4}, precision{"bf16", 0.05}

// A contender is one library at one precision, in a process of its own.
type contender struct {
	library string
	precision
	launch launcher

	process *wire.Process
	ctx     context.Context // which ends the process
	stop    context.CancelCauseFunc
	err     error // why it takes no more turns

	ready            time.Duration // from its start until it had compiled, and made each call twice
	results          map[string][]wire.File
	errors           map[string]float64
	seconds          map[string][]float64
	hostMiB, cardMiB int
}

func (c *contender) String() string { return c.library + " " + c.name }

// contenders returns the reference first.
func (s *session) contenders() []*contender {
	all := []*contender{{library: referenceName, precision: f32, launch: s.self("tenon", nil, "cpu", f32.name)}}
	platform := platforms[s.device]
	for _, p := range s.precisions {
		all = append(all,
			&contender{library: tenonName, precision: p, launch: s.self("tenon", s.env, s.device, p.name)},
			&contender{library: "PyTorch", precision: p, launch: s.script("worker.py", "torch.device", platform, p.name)},
			&contender{library: "JAX", precision: p, launch: s.script("worker.py", "jax.device", platform, p.name)},
		)
	}
	return all
}

// compare is the part for a workload.
func (w workload) compare(ctx context.Context, s *session, limit time.Duration) {
	began := time.Now()
	contenders := s.contenders()
	if err := w.hold(ctx, s, contenders, limit); err != nil {
		s.report.fail(w.name, err)
		return
	}
	s.report.printf("\n%s: %s (%.0f s)\n", w.name, w.about, time.Since(began).Seconds())
	s.report.table(w.calls, contenders)
}

// hold has the contenders compile all at once, which is most of the time, and then times one after another.
func (w workload) hold(ctx context.Context, s *session, contenders []*contender, limit time.Duration) error {
	folder, err := os.MkdirTemp("", "tenon-gpu-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	task := wire.Task{Program: w.name, Model: folder}
	task.Inputs, err = wire.WriteAll(filepath.Join(folder, "input"), w.inputs)
	if err := errors.Join(err, w.model.write(ctx, folder)); err != nil {
		return err
	}

	loadLimit, turnLimit := limit*4/5, limit/10
	var all sync.WaitGroup
	for _, c := range contenders {
		all.Go(func() { c.err = c.load(ctx, task, loadLimit) })
	}
	all.Wait()
	for range s.scale.turns {
		for _, c := range contenders {
			c.takeTurn(w.calls, s.scale.span, turnLimit)
		}
	}
	held := s.deviceMemory(ctx)
	for _, c := range contenders {
		if c.process != nil {
			c.hostMiB, c.cardMiB = int(wire.PeakMemory(c.process.Pid))>>20, held[c.process.Pid]
			c.process.End()
			s.report.log(w.name+" "+c.String(), c.process.Log())
			s.report.version(c.library, c.process.Version)
		}
		c.stop(nil)
	}
	for _, c := range contenders {
		if err := errors.Join(c.err, w.check(c, contenders[0])); err != nil {
			c.err = err
			s.report.fail(w.name+" "+c.String(), err)
		}
	}
	return nil
}

func (c *contender) load(ctx context.Context, task wire.Task, limit time.Duration) (err error) {
	began := time.Now()
	c.ctx, c.stop = context.WithCancelCause(ctx)
	c.errors, c.seconds = map[string]float64{}, map[string][]float64{}
	task.Folder, err = os.MkdirTemp(task.Model, "results-")
	if err != nil {
		return err
	}
	c.process, err = wire.Start(c.launch(c.ctx))
	if err != nil {
		return err
	}
	return c.within(limit, func() error {
		if err := c.process.Greet(); err != nil {
			return err
		}
		reply, err := c.process.Ask(wire.Request{Load: &task})
		if err == nil {
			c.results, c.ready = reply.Results, time.Since(began)
		}
		return err
	})
}

func (c *contender) takeTurn(calls []string, span, limit time.Duration) {
	if c.err != nil {
		return
	}
	c.err = c.within(limit, func() error {
		for _, call := range calls {
			reply, err := c.process.Ask(wire.Request{Variant: call, Span: span})
			if err != nil {
				return err
			}
			c.seconds[call] = append(c.seconds[call], reply.Seconds)
		}
		return nil
	})
}

// within ends the process if it takes too long over some requests.
func (c *contender) within(limit time.Duration, ask func() error) error {
	defer time.AfterFunc(limit, func() { c.stop(timeIsUp(limit)) }).Stop()
	err := ask()
	switch {
	case !errors.Is(err, wire.ErrLost):
		return err
	case c.ctx.Err() != nil:
		return context.Cause(c.ctx)
	}
	return withLog(err, c.process.Log())
}

// check compares the results of a contender that has loaded the workload with the reference's.
func (w workload) check(c, reference *contender) (err error) {
	if c.ready == 0 || c == reference {
		return nil
	}
	if reference.ready == 0 {
		return errors.New("not checked, since the reference failed")
	}
	for _, call := range w.calls {
		got, gotErr := wire.ReadAll(c.results[call])
		want, wantErr := wire.ReadAll(reference.results[call])
		if err := errors.Join(gotErr, wantErr); err != nil {
			return err
		}
		if w.checked != nil {
			got, want = w.checked(got), w.checked(want)
		}
		worst, at, mismatch := worstError(got, want)
		if mismatch != nil {
			return fmt.Errorf("%s: %w", call, mismatch)
		}
		c.errors[call] = worst
		if !(worst <= c.tolerance) {
			err = errors.Join(err, fmt.Errorf("%s: result %d of sizes %v has an error of %.2g, and the limit is %g",
				call, at, got[at].Sizes, worst, c.tolerance))
		}
	}
	return err
}

// worstError returns the largest |got - want| / |want| of any result, in the Euclidean norm, and that result's place.
func worstError(got, want []wire.Array) (worst float64, at int, err error) {
	if len(got) != len(want) || len(want) == 0 {
		return 0, 0, fmt.Errorf("%d results against the reference's %d", len(got), len(want))
	}
	for i := range want {
		if !slices.Equal(got[i].Sizes, want[i].Sizes) || len(got[i].Floats) != len(want[i].Floats) {
			return 0, 0, fmt.Errorf("result %d is %T of sizes %v, not F32 of %v",
				i, got[i].Values(), got[i].Sizes, want[i].Sizes)
		}
		var differences, squares float64
		for j, w := range want[i].Floats {
			difference := float64(got[i].Floats[j]) - float64(w)
			differences, squares = differences+difference*difference, squares+float64(w)*float64(w)
		}
		relative := math.Sqrt(differences / squares)
		if math.IsNaN(relative) {
			return relative, i, nil
		}
		if relative > worst {
			worst, at = relative, i
		}
	}
	return worst, at, nil
}
