//go:build integration

package conformance

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/tenontest"
)

// An exception is a way in which XLA may differ from the CPU. docs/devices.md has the same list.
type exception struct {
	reason string
	covers func(o outcome) bool
}

const flushesSubnormals = "XLA's CPU code takes subnormal numbers for 0"

var exceptions = []exception{
	{"XLA's F64 Log1p is within 16 ulp, not 4", func(o outcome) bool {
		return o.Op == "Log1p" && o.err == nil && o.got[0].DType() == tenon.F64 &&
			o.Want[0].matches(&complaints{}, o.got[0], &closeness{ULPs: 16})
	}},
	{"a NaN of BF16 loses its other bits", func(o outcome) bool {
		asBF16 := func(x tenon.Tensor) tenon.Tensor { return x.BitCast(tenon.BF16) }
		return o.Op == "BitCastAndBack" && string(o.Args[1]) == `"bf16"` && o.err == nil &&
			tenontest.Equal(&complaints{}, asBF16(o.got[0]), asBF16(o.inputs[0]))
	}},
	{flushesSubnormals, func(o outcome) bool {
		return o.Op == "CastAndBack" && o.err == nil && o.got[0].DType() == tenon.F64 &&
			tenontest.Within(&complaints{}, o.got[0], o.Want[0].tensor(), tenontest.Tolerance{Abs: 0x1p-126})
	}},
}

// complaints collects the errors of a check that may yet be excused.
type complaints struct {
	testing.TB
	all []string
}

func (*complaints) Helper() {}

func (c *complaints) Errorf(format string, args ...any) {
	c.all = append(c.all, fmt.Sprintf(format, args...))
}

// judge runs the trials, and returns those that fail without an excuse. One that
// fails with a subnormal number in it is tried again without, against the CPU.
func (r xlaReplay) judge(trials []trial) (failures map[int]string) {
	failures = map[int]string{}
	tally := map[string]int{}
	fail := func(o outcome, c *complaints) {
		if i := slices.IndexFunc(exceptions, func(e exception) bool { return e.covers(o) }); i >= 0 {
			tally[exceptions[i].reason]++
		} else {
			failures[o.number] = strings.Join(c.all, "; ")
		}
	}
	var again []trial
	for _, o := range r.run(trials) {
		switch c := (&complaints{TB: r}); {
		case o.verify(c, o.got, o.err):
			tally["passed"]++
		case o.Error == "" && o.err == nil && slices.ContainsFunc(slices.Concat(o.inputs, o.call(r.fs, o.inputs)), hasSubnormal):
			o.inputs = must(tenon.Map(o.inputs, flushed))
			again = append(again, o.trial)
		default:
			fail(o, c)
		}
	}
	for _, o := range r.run(again) {
		if c := (&complaints{TB: r}); o.matchesFlushed(c, o.call(r.fs, o.inputs)) {
			tally[flushesSubnormals]++
		} else {
			fail(o, c)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(tally)) {
		r.Logf("%5d %s", tally[reason], reason)
	}
	return failures
}

func (o outcome) matchesFlushed(t testing.TB, want []tenon.Tensor) bool {
	if o.err != nil {
		t.Errorf("%v", o.err)
		return false
	}
	ok := true
	for i := range want {
		if o.Close == nil {
			ok = tenontest.Equal(t, flushed(o.got[i]), flushed(want[i])) && ok
		} else {
			ok = tenontest.Within(t, flushed(o.got[i]), flushed(want[i]), o.Close.tolerance(dtype.DType(want[i].DType()).Part())) && ok
		}
	}
	return ok
}

func hasSubnormal(x tenon.Tensor) bool {
	return !slices.Equal(must(tenon.Bytes(x)), must(tenon.Bytes(flushed(x))))
}

// flushed gives a zero of the same sign for each subnormal number. Those of F16 and F8 are normal as F32.
func flushed(x tenon.Tensor) tenon.Tensor {
	part, data := dtype.DType(x.DType()).Part(), must(tenon.Bytes(x))
	if part != dtype.BF16 && part != dtype.F32 && part != dtype.F64 {
		return x
	}
	for number := range slices.Chunk(data, part.Size()) {
		var word [8]byte
		copy(word[8-len(number):], number)
		if bits := binary.LittleEndian.Uint64(word[:]); bits&math.MaxInt64>>(64-part.Bits()+part.MantissaBits()) == 0 {
			clear(number)
			number[len(number)-1] = word[7] & 0x80
		}
	}
	return tenon.FromBytes(data, x.Shape(), nil)
}
