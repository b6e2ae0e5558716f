// Bench times Tenon beside its peers, and prints one table.
//
//	go run -C bench . [flags] [WORKLOAD...]
//
// A WORKLOAD is a name or a pattern such as 'minilm-*', and the default is all of them.
// Naming sweep-conv, sweep-matmul or sweep-networks compares many other shapes with ONNX Runtime and OpenVINO.
// 'sweep-networks/*unet' is those of a sweep's cases that match.
// With operations as the first argument, it times single operations beside PyTorch, both compiled and lazy.
// The Python peers are installed in the user's cache folder, unless TENON_PYTHON names a
// Python that has peers/requirements.txt. OpenVINO always goes in that folder, without its telemetry package.
//
// Each contender has a process of its own, stopped while another runs. All get the same
// inputs and number of threads, and a result is checked before it is timed. Where a peer
// has several ways to run a workload, its fastest counts. They take turns for several
// rounds, and the ratio is the median of the rounds' ratios, because machines drift.
//
// To add a workload, add an entry to the tables in workloads.go, and to each peer's.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// roleVariable makes this program one of its own child processes.
const roleVariable = "TENON_BENCH_ROLE"

var roles = map[string]func() error{"tenon": serveTenon, "startup": serveStartup, "cold": serveCold}

func main() {
	playRole()
	// These hold a current NumPy to an older processor's kernels.
	_ = os.Unsetenv("OPENBLAS_CORETYPE")
	_ = os.Unsetenv("OPENBLAS_L2_SIZE")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if len(os.Args) > 1 && os.Args[1] == operationsName {
		exit(1, sweepOperations(ctx, os.Args[2:], os.Stdout))
	}
	chosen, err := parse(os.Args[1:])
	if err != nil {
		exit(2, err)
	}
	if chosen.estimated != nil {
		exit(1, estimate(ctx, chosen, os.Stdout))
	}
	results, err := run(ctx, chosen)
	stop()
	if err == nil {
		fmt.Print(results)
		if chosen.chartPath != "" {
			err = results.saveChart(chosen.chartPath)
		}
		err = errors.Join(err, errors.Join(results.failures...))
	}
	exit(1, err)
}

func playRole() {
	if role, ok := roles[os.Getenv(roleVariable)]; ok {
		exit(1, role())
	}
}

// exit ends the process, with status if there is an error.
func exit(status int, err error) {
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintln(os.Stderr, "bench:", err)
	os.Exit(status)
}

type settings struct {
	workloads []workload
	startup   bool
	cold      []workload
	peers     []peer
	rounds    int
	threads   int
	span      time.Duration
	chartPath string
	estimated []int // numbers of threads, if the run only estimates
}

func parse(args []string) (s settings, err error) {
	var peerNames, workloadNames []string
	for _, p := range peers {
		peerNames = append(peerNames, p.name)
	}
	for _, w := range workloads {
		workloadNames = append(workloadNames, w.name)
	}
	workloadNames = append(workloadNames, startupName, coldName)

	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	peerList := flags.String("peers", strings.Join(peerNames, ","), "the peers, with commas, or none")
	flags.IntVar(&s.rounds, "rounds", 5, "how many turns each contender gets")
	flags.IntVar(&s.threads, "threads", min(2, runtime.NumCPU()), "threads for each contender")
	flags.DurationVar(&s.span, "span", 100*time.Millisecond, "how long a turn lasts")
	flags.StringVar(&s.chartPath, "chart", "", "an SVG `file` to draw the ratios in")
	flags.Func("estimate", "estimate Tenon alone on these `numbers` of threads, such as 16,64", func(list string) error {
		s.estimated, err = parseThreadCounts(list)
		return err
	})
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), "Usage: go run -C bench . [flags] [WORKLOAD...]\n")
		fmt.Fprint(flags.Output(), "       go run -C bench . operations [flags] [PATTERN...]\n\n")
		fmt.Fprintf(flags.Output(), "Workloads: %s\n\n", strings.Join(workloadNames, " "))
		flags.PrintDefaults()
	}
	// Flags may follow arguments. Parse exits if it fails.
	var patterns []string
	for _ = flags.Parse(args); flags.NArg() > 0; _ = flags.Parse(flags.Args()[1:]) {
		patterns = append(patterns, flags.Arg(0))
	}
	if s.rounds < 1 || s.threads < 1 || s.span <= 0 {
		return s, errors.New("-rounds, -threads and -span must be positive")
	}
	if s.threads > runtime.NumCPU() {
		return s, fmt.Errorf("-threads is %d, but there are %d processors", s.threads, runtime.NumCPU())
	}

	if patterns == nil {
		patterns = []string{"*"}
	}
	var swept []workload
	patterns = slices.DeleteFunc(patterns, func(pattern string) bool {
		cases := sweptBy(pattern)
		swept = append(swept, cases...)
		return cases != nil
	})
	workloadNames, err = matching("workload", workloadNames, patterns)
	if err != nil {
		return s, err
	}
	s.startup = slices.Contains(workloadNames, startupName)
	if slices.Contains(workloadNames, coldName) {
		s.cold = importedWorkloads
	}
	unwanted := func(w workload) bool { return !slices.Contains(workloadNames, w.name) }
	s.workloads = slices.DeleteFunc(slices.Clone(workloads), unwanted)
	s.workloads = append(s.workloads, swept...)
	if cmp.Or(*peerList, "none") != "none" {
		peerNames, err = matching("peer", peerNames, strings.Split(*peerList, ","))
		uninvited := func(p peer) bool { return !slices.Contains(peerNames, p.name) }
		s.peers = slices.DeleteFunc(slices.Clone(peers), uninvited)
	}
	return s, err
}

// matching returns the names that the patterns match. Each pattern must match one.
func matching(kind string, names, patterns []string) (matched []string, err error) {
	for _, pattern := range patterns {
		before := len(matched)
		for _, name := range names {
			if ok, _ := path.Match(pattern, name); ok {
				matched = append(matched, name)
			}
		}
		if len(matched) == before {
			return nil, fmt.Errorf("no %s matches %q; there are: %s", kind, pattern, strings.Join(names, " "))
		}
	}
	return matched, nil
}
