package adapt

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/lora"
)

const (
	defaultRank = 8 // and alpha
	largestRank = 1 << 14

	// longestMatch stops a pattern that backtracks without end.
	longestMatch = time.Second
)

// rules answers, as PEFT does, what a config says of a module.
type rules struct {
	lora.Config
	compiled map[string]*regexp2.Regexp
	err      error // the first fault of the config
}

func newRules(c lora.Config) *rules {
	c.Rank, c.Alpha = cmp.Or(c.Rank, defaultRank), cmp.Or(c.Alpha, defaultRank)
	r := &rules{Config: c, compiled: map[string]*regexp2.Regexp{}}
	for _, rank := range append(slices.Collect(maps.Values(c.Ranks)), c.Rank) {
		if rank < 1 || rank > largestRank {
			r.fail("a rank must be from 1 to %d, not %d", largestRank, rank)
		}
	}
	for _, alpha := range append(slices.Collect(maps.Values(c.Alphas)), c.Alpha) {
		if math.IsNaN(alpha) || math.IsInf(alpha, 0) {
			r.fail("alpha cannot be %v", alpha)
		}
	}
	hasBoth := func(m lora.Modules) bool { return len(m.Names) > 0 && m.Pattern != "" }
	switch {
	case c.Dropout < 0 || c.Dropout > 1 || math.IsNaN(c.Dropout):
		r.fail("dropout must be from 0 to 1, not %v", c.Dropout)
	case !slices.Contains([]string{"", "none", "all", "lora_only"}, c.Bias):
		r.fail("bias must be none, all or lora_only, not %.100q", c.Bias)
	case hasBoth(c.Targets) || hasBoth(c.Exclude):
		r.fail("modules are picked by names or by a pattern, not both")
	case len(c.Layers) > 0 && len(c.Targets.Names) == 0:
		r.fail("layers can be picked only beside a list of targets")
	}
	return r
}

func (r *rules) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("adapter: %s: %w", fmt.Sprintf(format, args...), tenon.ErrValue)
	}
}

// match is Python's re.match.
func (r *rules) match(pattern, name string) *regexp2.Match {
	if r.err != nil {
		return nil
	}
	re := r.compiled[pattern]
	if re == nil {
		var err error
		re, err = regexp2.Compile("^(?:"+pattern+")", regexp2.RE2)
		if err != nil {
			r.fail("%.300s", err)
			return nil
		}
		re.MatchTimeout, r.compiled[pattern] = longestMatch, re
	}
	found, err := re.FindStringMatch(name)
	if err != nil {
		r.fail("pattern %.200q takes too long", pattern)
	}
	return found
}

func endsIn(name string, ends []string) bool {
	return slices.ContainsFunc(ends, func(end string) bool { return name == end || strings.HasSuffix(name, "."+end) })
}

func (r *rules) picks(m lora.Modules, name string) bool {
	if m.Pattern != "" {
		return r.match("(?:"+m.Pattern+")$", name) != nil
	}
	return endsIn(name, m.Names)
}

func (r *rules) allLinear() bool { return len(r.Targets.Names) == 0 && r.Targets.Pattern == "" }

// targets reports whether a module gets an update. Which are linear is left to the caller.
func (r *rules) targets(name string) bool {
	switch {
	case r.picks(r.Exclude, name):
		return false
	case r.allLinear() || slices.Contains(r.Targets.Names, name):
		return true
	}
	return r.picks(r.Targets, name) && (len(r.Layers) == 0 || slices.Contains(r.Layers, r.layerOf(name)))
}

// layerOf returns -1 for a module that is in no layer.
func (r *rules) layerOf(name string) int {
	lists := []string{`.*?\.[^.]*`}
	if len(r.LayerLists) > 0 {
		lists = nil
	}
	for _, list := range r.LayerLists {
		lists = append(lists, `(?:^|.*?\.)`+list)
	}
	for _, list := range lists {
		if found := r.match(list+`\.(?<number>\d{1,9})\.`, name); found != nil {
			number, _ := strconv.Atoi(found.GroupByName("number").String()) // a few digits
			return number
		}
	}
	return -1
}

// saves reports whether a weight lies in one of the modules to save. PEFT takes any that ends in such a name.
func (r *rules) saves(weight string) bool {
	return slices.ContainsFunc(r.ModulesToSave, func(end string) bool { return strings.Contains(weight, end+".") })
}

func overridden[T any](r *rules, patterns map[string]T, name string, usual T) T {
	for _, pattern := range slices.Sorted(maps.Keys(patterns)) {
		if r.match(`(.*\.)?(`+pattern+`)$`, name) != nil {
			return patterns[pattern]
		}
	}
	return usual
}

func (r *rules) rankOf(name string) int { return overridden(r, r.Ranks, name, r.Rank) }

func (r *rules) scaleOf(name string) float64 {
	alpha, rank := overridden(r, r.Alphas, name, r.Alpha), float64(r.rankOf(name))
	if r.RSLoRA {
		return alpha / math.Sqrt(rank)
	}
	return alpha / rank
}
