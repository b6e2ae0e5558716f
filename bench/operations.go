package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// operationsName is the subcommand that times single operations beside PyTorch.
const operationsName = "operations"

// cliff is the ratio under which an operation is listed at the end.
const cliff = 0.8

// An operationSweep is one run of that subcommand. Tenon runs in this process.
type operationSweep struct {
	operations      []operation
	rounds, threads int
	span            time.Duration
	alone, explain  bool
	torch           *contender
	out             io.Writer
}

func parseOperations(args []string) (s operationSweep, err error) {
	flags := flag.NewFlagSet("bench "+operationsName, flag.ExitOnError)
	flags.IntVar(&s.rounds, "rounds", 3, "how many turns each contender gets")
	flags.IntVar(&s.threads, "threads", min(2, runtime.NumCPU()), "threads for each contender")
	flags.DurationVar(&s.span, "span", 20*time.Millisecond, "how long a turn lasts")
	flags.BoolVar(&s.alone, "alone", false, "time Tenon without PyTorch, and so check nothing")
	flags.BoolVar(&s.explain, "explain", false, "list each operation's kernels")
	// Flags may follow arguments. Parse exits if it fails.
	var patterns, names []string
	for _ = flags.Parse(args); flags.NArg() > 0; _ = flags.Parse(flags.Args()[1:]) {
		patterns = append(patterns, flags.Arg(0))
	}
	if s.rounds < 1 || s.threads < 1 || s.span <= 0 {
		return s, errors.New("-rounds, -threads and -span must be positive")
	}
	if patterns == nil {
		patterns = []string{"*"}
	}
	all := operations()
	for _, o := range all {
		names = append(names, o.name)
	}
	names, err = matching("operation", names, patterns)
	s.operations = slices.DeleteFunc(all, func(o operation) bool { return !slices.Contains(names, o.name) })
	return s, err
}

func sweepOperations(ctx context.Context, args []string, out io.Writer) error {
	s, err := parseOperations(args)
	if err != nil {
		return err
	}
	s.out = out
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(s.threads))
	if !s.alone {
		if s.torch, err = startTorchOperations(ctx, s.threads); err != nil {
			return err
		}
		defer s.torch.End()
	}
	s.printf("%-44s %9s %9s %9s %9s %6s\n", "µs, and PyTorch's time over Tenon's",
		"PyTorch", "compiled", "lazy", "compiled", "lazy")
	var rows []operationRow
	var failures []error
	for _, o := range s.operations {
		row, err := s.compare(ctx, o)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", o.name, err))
			continue
		}
		rows = append(rows, row)
		s.printf("%s", row)
	}
	if !s.alone && rows != nil {
		s.summarize(rows)
	}
	return errors.Join(failures...)
}

func (s *operationSweep) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(s.out, format, args...)
}

func startTorchOperations(ctx context.Context, threads int) (*contender, error) {
	const name = "torch.operations"
	cache, err := cacheFolder()
	if err != nil {
		return nil, err
	}
	cmd, err := pythonPeer(ctx, name, cache)
	if err != nil {
		return nil, err
	}
	return start(name, cmd, threads)
}

// An operationRow has the seconds of a call in each round. An operation that the data sizes is never compiled.
type operationRow struct {
	name                  string
	torch, compiled, lazy []float64
}

// ratio is the median of the rounds' ratios, or NaN if either contender did not run.
func (r operationRow) ratio(tenon []float64) float64 {
	if r.torch == nil || tenon == nil {
		return math.NaN()
	}
	ratios := make([]float64, len(tenon))
	for i := range ratios {
		ratios[i] = r.torch[i] / tenon[i]
	}
	return wire.Median(ratios)
}

func (r operationRow) String() string {
	text := fmt.Sprintf("%-44s", r.name)
	for _, seconds := range [][]float64{r.torch, r.compiled, r.lazy} {
		cell := "-"
		if seconds != nil {
			cell = microseconds(wire.Median(seconds))
		}
		text += fmt.Sprintf(" %9s", cell)
	}
	ratios := fmt.Sprintf(" %9.2f %6.2f\n", r.ratio(r.compiled), r.ratio(r.lazy))
	return text + strings.ReplaceAll(ratios, "NaN", "  -")
}

func (s *operationSweep) summarize(rows []operationRow) {
	var compiled, lazy []float64
	for _, r := range rows {
		if r.compiled != nil {
			compiled = append(compiled, r.ratio(r.compiled))
		}
		lazy = append(lazy, r.ratio(r.lazy))
	}
	s.printf("\nAgainst PyTorch %s, the median ratio of %d", s.torch.Version, len(rows))
	s.printf(" is %.2fx lazy", wire.Median(lazy))
	if compiled != nil {
		s.printf(" and %.2fx compiled", wire.Median(compiled))
	}
	worst := func(r operationRow) float64 {
		if r.compiled == nil {
			return r.ratio(r.lazy)
		}
		return min(r.ratio(r.compiled), r.ratio(r.lazy))
	}
	rows = slices.DeleteFunc(slices.Clone(rows), func(r operationRow) bool { return worst(r) >= cliff })
	slices.SortFunc(rows, func(a, b operationRow) int { return cmp.Compare(worst(a), worst(b)) })
	s.printf(". Under %.1fx in either: %d\n", cliff, len(rows))
	for _, r := range rows {
		s.printf("%s", r)
	}
}

// compare checks an operation's results against PyTorch's, and times the contenders in turns.
func (s *operationSweep) compare(ctx context.Context, o operation) (operationRow, error) {
	row := operationRow{name: o.name}
	arrays, in := o.arguments()
	if err := tenon.Eval(ctx, in); err != nil {
		return row, err
	}
	defer tenon.Release(in)
	f := tenon.Compile(o.apply)
	lazy := func() (tenon.Tensor, error) {
		y := o.apply(in)
		return y, tenon.Eval(ctx, y)
	}
	compiled := func() (tenon.Tensor, error) { return f.Call(ctx, in) }
	calls := []func() (tenon.Tensor, error){lazy, compiled}
	if o.sizedByData {
		calls = calls[:1]
	}
	if err := s.check(o, arrays, calls); err != nil {
		return row, err
	}
	if s.explain && !o.sizedByData {
		explanation, err := f.Explain(ctx, in)
		if err == nil {
			explanation, err = explanation.Measure(ctx)
		}
		if err != nil {
			return row, err
		}
		s.printf("%v\n", explanation)
	}
	for range s.rounds {
		if s.torch != nil {
			reply, err := s.torch.ask(wire.Request{Variant: "plain", Span: s.span})
			if err != nil {
				return row, err
			}
			row.torch = append(row.torch, reply.Seconds)
		}
		if !o.sizedByData {
			seconds, err := wire.Time(variantOf(compiled).Call, s.span)
			if err != nil {
				return row, err
			}
			row.compiled = append(row.compiled, seconds)
		}
		seconds, err := meanSeconds(lazy, s.span)
		if err != nil {
			return row, err
		}
		row.lazy = append(row.lazy, seconds)
	}
	return row, nil
}

// meanSeconds leaves each result to the collector. A median would hide its work, which comes in bursts.
func meanSeconds(call func() (tenon.Tensor, error), span time.Duration) (seconds float64, err error) {
	const warmUpShare = 4
	for _, length := range []time.Duration{span / warmUpShare, span} {
		start, calls := time.Now(), 0
		for ; calls == 0 || time.Since(start) < length; calls++ {
			if _, err := call(); err != nil {
				return 0, err
			}
		}
		seconds = time.Since(start).Seconds() / float64(calls)
	}
	return seconds, nil
}

// check makes each call twice, since a later one reuses memory as the timed ones do.
func (s *operationSweep) check(o operation, arrays []wire.Array, calls []func() (tenon.Tensor, error)) error {
	want, err := s.loadTorch(o, arrays)
	if err != nil {
		return fmt.Errorf("PyTorch: %w", err)
	}
	for _, call := range calls {
		if err := variantOf(call).Call(); err != nil {
			return err
		}
		if want == nil {
			continue
		}
		y, err := call()
		if err != nil {
			return err
		}
		got, err := arraysOf(forChecking(y))
		if err == nil {
			err = o.agree(got[0], want[0], y.DType())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *operationSweep) loadTorch(o operation, arrays []wire.Array) ([]wire.Array, error) {
	if s.torch == nil {
		return nil, nil
	}
	folder, err := os.MkdirTemp("", "tenon-bench-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	var types []string
	for _, x := range o.operands {
		types = append(types, x.dtype.String())
	}
	task := wire.Task{Program: strings.Join(types, " ") + ": " + o.torch, Folder: folder}
	if task.Inputs, err = wire.WriteAll(filepath.Join(folder, "input"), arrays); err != nil {
		return nil, err
	}
	reply, err := s.torch.ask(wire.Request{Load: &task})
	if err != nil {
		return nil, err
	}
	return wire.ReadAll(reply.Results["plain"])
}

// arguments returns the same values every time, for the peer and for Tenon.
func (o operation) arguments() (arrays []wire.Array, in operationArguments) {
	random := rand.New(rand.NewPCG(1, 2))
	in.RNG = tenon.NewRNG(1)
	for _, x := range o.operands {
		array := x.fill(random)
		t := tensorsOf([]wire.Array{array})[0]
		if isComplex(x.dtype) {
			t = tenon.Complex(t.Index(-1, 0), t.Index(-1, 1))
		}
		arrays, in.Operands = append(arrays, array), append(in.Operands, t.Cast(x.dtype))
	}
	return arrays, in
}
