package jinja

import (
	"html"
	"math"
	"strconv"
	"strings"
	"unicode"
)

func applyFilter(name string, value any, a arguments) any {
	a.enter()
	defer a.leave()
	if name == "map" { // it applies filters itself, and so cannot be in their table
		return mapItems(value, a)
	}
	filter, ok := filters[name]
	if !ok {
		panic(failf("there is no filter named %.40q", name))
	}
	return filter(value, a)
}

var filters = map[string]func(any, arguments) any{
	"default": withDefault,
	"d":       withDefault,

	"string":     func(value any, a arguments) any { return a.str(value) },
	"safe":       func(value any, a arguments) any { return a.str(value) },
	"trim":       stringFilter("strip"),
	"lower":      stringFilter("lower"),
	"upper":      stringFilter("upper"),
	"capitalize": stringFilter("capitalize"),
	"replace":    stringFilter("replace"),
	"center":     stringFilter("center"),
	"title":      title,
	"indent":     indent,
	"truncate":   truncate,
	"wordcount":  wordCount,
	"escape":     escape,
	"e":          escape,
	"format":     printfFilter,
	"tojson":     toJSON,
	"from_json":  fromJSON,
	"fromjson":   fromJSON,

	"int":   intFilter,
	"float": floatFilter,
	"abs":   absolute,
	"round": round,

	"length":     length,
	"count":      length,
	"list":       func(value any, a arguments) any { return a.copyOf(value) },
	"first":      itemFilter(0),
	"last":       itemFilter(-1),
	"reverse":    reverse,
	"items":      items,
	"join":       joinFilter,
	"sort":       sortFilter,
	"dictsort":   dictSort,
	"unique":     unique,
	"min":        extreme(-1),
	"max":        extreme(+1),
	"sum":        sum,
	"batch":      batch,
	"select":     selector(true, false),
	"reject":     selector(false, false),
	"selectattr": selector(true, true),
	"rejectattr": selector(false, true),
}

func stringFilter(method string) func(any, arguments) any {
	return func(value any, a arguments) any { return stringMethods[method](a.str(value), a) }
}

func withDefault(value any, a arguments) any {
	if is[undefined](value) || a.flag(1, "boolean") && !truth(value) {
		return a.optional(0, "default_value", text{})
	}
	return value
}

func title(value any, a arguments) any {
	return a.titled(a.str(value), func(r rune) bool { return isSpace(r) || strings.ContainsRune("-({[<", r) })
}

func indent(value any, a arguments) any {
	margin := a.indentation(a.optional(0, "width", int64(4)))
	first, blank := a.flag(1, "first"), a.flag(2, "blank")
	b := a.builder()
	for i, item := range a.lines(a.concat(as[text](value), literal("\n")), false).items {
		line := as[text](item)
		if i > 0 {
			b.writeString("\n")
		}
		if i == 0 && first || i > 0 && (blank || line.s != "") {
			b.write(margin)
		}
		b.write(line)
	}
	return b.text()
}

func truncate(value any, a arguments) any {
	t, end := as[text](value), as[text](a.optional(2, "end", literal("...")))
	limit, size := a.int(0, "length", 255), a.length(t)
	if int64(size)-a.int(3, "leeway", 5) <= limit {
		return t
	}
	t = t.slice(0, t.offset(position(max(0, limit-int64(a.length(end))), size)))
	if space := strings.LastIndexByte(t.s, ' '); space >= 0 && !a.flag(1, "killwords") {
		t = t.slice(0, space)
	}
	return a.concat(t, end)
}

func wordCount(value any, a arguments) any {
	s := a.str(value).s
	a.step(int64(len(s)))
	separates := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsNumber(r) }
	var count int64
	for range strings.FieldsFuncSeq(s, separates) {
		count++
	}
	return count
}

func escape(value any, a arguments) any {
	return a.mapped(a.str(value), func(r rune) string { return html.EscapeString(string(r)) })
}

func printfFilter(value any, a arguments) any {
	if a.named != nil {
		return a.printf(a.str(value), a.named)
	}
	return a.printf(a.str(value), a.tuple(a.positional...))
}

// parseNumber returns a number as it is, the number that a string spells, or nil.
func (m *machine) parseNumber(value any) any {
	if t, ok := value.(text); ok {
		m.step(int64(len(t.s)))
		s := strings.TrimFunc(t.s, isSpace)
		if i, err := strconv.ParseInt(s, 10, 64); err == nil {
			return i
		}
		if f, err := strconv.ParseFloat(s, 64); err == nil {
			return f
		}
	}
	if _, ok := toFloat(value); ok {
		return value
	}
	return nil
}

func truncated(value any) int64 {
	if i, ok := toInt(value); ok {
		return i
	}
	f := number(value)
	if math.IsNaN(f) || math.Abs(f) >= math.MaxInt64 {
		panic(failf("%v is not an integer of 64 bits", f))
	}
	return int64(f)
}

func intFilter(value any, a arguments) any {
	if parsed := a.parseNumber(value); parsed != nil {
		return truncated(parsed)
	}
	return a.optional(0, "default", int64(0))
}

func floatFilter(value any, a arguments) any {
	if parsed := a.parseNumber(value); parsed != nil {
		return number(parsed)
	}
	return a.optional(0, "default", 0.0)
}

func absolute(value any, a arguments) any {
	if number(value) < 0 {
		return a.operate(int64(0), "-", value)
	}
	return value
}

func round(value any, a arguments) any {
	scale := math.Pow(10, float64(a.int(0, "precision", 0)))
	switch method := as[text](a.optional(1, "method", literal("common"))).s; method {
	case "floor":
		return math.Floor(number(value)*scale) / scale
	case "ceil":
		return math.Ceil(number(value)*scale) / scale
	}
	rounded := math.RoundToEven(number(value)*scale) / scale
	if is[int64](value) {
		return truncated(rounded)
	}
	return rounded
}
