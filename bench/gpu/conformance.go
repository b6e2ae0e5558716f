package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

// mostReplays bounds the processes that share the GPU, each with a context of half a gigabyte.
const mostReplays = 16

// These match what conformance/sample_test.go logs.
var (
	tallyLine = regexp.MustCompile(`(\d+) cases, (\d+) failed`)
	caseLine  = regexp.MustCompile(`case \d+, .*`)
	frameLine = regexp.MustCompile(`(?m)^(=== RUN|--- FAIL|FAIL$|.*: trying \d).*\n?`)
)

// A replay is how a family of the conformance suite went.
type replay struct {
	family        string
	cases, failed int
	took          time.Duration
	err           error
}

// replayConformance gives each family a process.
func replayConformance(ctx context.Context, s *session, limit time.Duration) {
	began := time.Now()
	files, err := os.ReadDir(filepath.Join(s.folder, "testdata"))
	if len(files) == 0 {
		s.report.fail("conformance", errors.Join(errors.New("the folder has no cases"), err))
		return
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the part's %v are over", limit.Round(time.Second)))
	defer cancel()
	replays := make([]replay, len(files))
	places := make(chan struct{}, min(runtime.NumCPU(), mostReplays))
	// Nobody knows how long a new device takes, so each family stops short after half of its share of the time.
	waves := (len(files) + cap(places) - 1) / cap(places)
	enough := limit / time.Duration(2*waves)
	var all sync.WaitGroup
	for i, file := range files {
		places <- struct{}{}
		all.Go(func() {
			// A family that hangs must leave time for those that wait for its place.
			replays[i] = s.replay(ctx, strings.TrimSuffix(file.Name(), ".gz"), enough, limit*2/3)
			<-places
		})
	}
	all.Wait()

	var cells []string
	cases, passed := 0, 0
	for _, r := range replays {
		cases, passed = cases+r.cases, passed+r.cases-r.failed
		cell := fmt.Sprintf("%s %d/%d %.0fs", r.family, r.cases-r.failed, r.cases, r.took.Seconds())
		if r.err != nil {
			cell += " " + failed
			s.report.fail("conformance "+r.family, r.err)
		}
		cells = append(cells, cell)
	}
	s.report.printf("\nconformance: %d of %d cases agree with the references that the CPU is held to (%.0f s)\n",
		passed, cases, time.Since(began).Seconds())
	s.report.grid(cells)
}

func (s *session) replay(ctx context.Context, family string, enough, limit time.Duration) replay {
	began := time.Now()
	output, err := s.output(ctx, "conformance "+family, limit, s.goProgram("conformance", s.env,
		"-test.v", "-test.run", "(?i)^Test"+family+"$",
		"-sample-on", s.device, "-sample", strconv.Itoa(s.scale.cases), "-sample-for", enough.String()))
	r := replay{family: family, took: time.Since(began), err: err}
	tallies := tallyLine.FindAllStringSubmatch(output, -1)
	if tallies == nil {
		r.err = withLog(errors.Join(err, errors.New("it judged no cases")), frameLine.ReplaceAllString(output, ""))
		return r
	}
	last := tallies[len(tallies)-1]
	r.cases, _ = strconv.Atoi(last[1])
	r.failed, _ = strconv.Atoi(last[2])
	if strings.HasSuffix(output, "\nFAIL") && r.failed > 0 {
		r.err = nil // it ran to its end, and the cases say more than its status
	}
	for _, failure := range caseLine.FindAllString(output, -1) {
		r.err = errors.Join(r.err, errors.New(failure))
	}
	return r
}
