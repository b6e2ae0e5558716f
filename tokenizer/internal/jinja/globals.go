package jinja

import (
	"math"
	"strings"
	"time"
)

var globals = map[string]function{
	"range":           rangeOf,
	"dict":            func(a arguments) any { return newDict(a) },
	"namespace":       func(a arguments) any { return &namespace{newDict(a)} },
	"joiner":          joiner,
	"cycler":          cycler,
	"raise_exception": func(a arguments) any { panic(failf("%.2000s", a.str(a.required(0, "message")).s)) },
	"strftime_now":    func(a arguments) any { return a.strftime(time.Now(), a.firstText("format")) },
}

// joiner returns a function that gives nothing at first, and then a separator.
func joiner(a arguments) any {
	a.allocate(1, entryBytes)
	separator := a.optional(0, "sep", literal(", "))
	var next any = text{}
	return function(func(arguments) any {
		result := next
		next = separator
		return result
	})
}

func cycler(a arguments) any {
	items, attributes := a.list(a.positional...).items, a.dict()
	index := 0
	moveTo := func(i int) {
		index = i % max(1, len(items))
		a.put(attributes, literal("current"), itemAt(items, index))
	}
	moveTo(0)
	a.put(attributes, literal("next"), function(func(arguments) any {
		item := itemAt(items, index)
		moveTo(index + 1)
		return item
	}))
	a.put(attributes, literal("reset"), function(func(arguments) any {
		moveTo(0)
		return nil
	}))
	return &namespace{attributes}
}

func rangeOf(a arguments) any {
	if len(a.positional) == 1 {
		a.positional = []any{int64(0), a.positional[0]}
	}
	start, stop, step := a.int(0, "start", 0), a.int(1, "stop", 0), a.int(2, "step", 1)
	if len(a.positional) == 0 || len(a.positional) > 3 || step == 0 {
		panic(failf("range takes one to three integers, and a step other than 0"))
	}
	// In floats, the count cannot overflow.
	count := math.Ceil((float64(stop) - float64(start)) / float64(step))
	size := int64(max(0, min(count, math.MaxInt64/2)))
	a.step(size)
	a.allocate(size, itemBytes)
	numbers := make([]any, size)
	for i := range numbers {
		numbers[i] = start + int64(i)*step
	}
	return &list{items: numbers}
}

// timeLayouts gives package time's spelling of each directive of strftime.
var timeLayouts = map[string]string{
	"Y": "2006", "y": "06", "m": "01", "-m": "1", "B": "January", "b": "Jan", "d": "02", "-d": "2", "e": "_2",
	"j": "002", "A": "Monday", "a": "Mon", "H": "15", "I": "03", "-I": "3", "M": "04", "S": "05", "p": "PM",
	"F": time.DateOnly, "T": time.TimeOnly, "X": time.TimeOnly, "D": "01/02/06", "x": "01/02/06", "c": time.ANSIC,
	"%": "%", "z": "", "Z": "", // transformers' time has no zone
}

func (m *machine) strftime(now time.Time, pattern text) text {
	b := m.builder()
	for {
		i := m.find(pattern, literal("%"))
		if i < 0 {
			b.write(pattern)
			return b.text()
		}
		end := i + 2
		if strings.HasPrefix(pattern.s[i:], "%-") {
			end++
		}
		directive := pattern.s[i+1 : min(end, len(pattern.s))]
		layout, ok := timeLayouts[directive]
		if !ok {
			panic(failf("strftime_now does not support %q", "%"+directive))
		}
		b.write(pattern.slice(0, i))
		b.writeString(now.Format(layout))
		pattern = pattern.from(end)
	}
}
