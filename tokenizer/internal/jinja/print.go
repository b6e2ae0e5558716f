package jinja

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// str is Python's.
func (m *machine) str(value any) text {
	switch value := value.(type) {
	case text:
		return value
	case undefined:
		return text{}
	}
	return m.repr(value)
}

func (m *machine) repr(value any) text {
	b := m.builder()
	b.writeRepr(value)
	return b.text()
}

func (b *builder) writeRepr(value any) {
	b.m.enter()
	defer b.m.leave()
	switch value := value.(type) {
	case nil:
		b.writeString("None")
	case undefined:
		b.writeString("Undefined")
	case bool:
		if value {
			b.writeString("True")
		} else {
			b.writeString("False")
		}
	case int64:
		b.writeString(strconv.FormatInt(value, 10))
	case float64:
		b.writeString(formatFloat(value))
	case text:
		b.writeQuoted(value)
	case *list:
		opener, closer := "[", "]"
		if value.tuple {
			opener, closer = "(", ")"
		}
		if value.tuple && len(value.items) == 1 {
			closer = ",)"
		}
		b.writeSeparated(opener, closer, len(value.items), func(i int) { b.writeRepr(value.items[i]) })
	case *dict:
		b.writeSeparated("{", "}", len(value.keys), func(i int) {
			b.writeRepr(value.keys[i])
			b.writeString(": ")
			b.writeRepr(value.values[i])
		})
	case *namespace:
		b.writeSeparated("<Namespace ", ">", 1, func(int) { b.writeRepr(value.attributes) })
	default:
		b.writeString("<" + typeName(value) + ">")
	}
}

func (b *builder) writeSeparated(opener, closer string, count int, writeItem func(int)) {
	b.writeString(opener)
	for i := range count {
		if i > 0 {
			b.writeString(", ")
		}
		writeItem(i)
	}
	b.writeString(closer)
}

func (b *builder) writeQuoted(t text) {
	quote := '\''
	if strings.Contains(t.s, "'") && !strings.Contains(t.s, `"`) {
		quote = '"'
	}
	b.writeString(string(quote))
	b.writeMapped(t, func(r rune) string {
		switch {
		case r == quote || r == '\\':
			return `\` + string(r)
		case unicode.IsPrint(r):
			return string(r)
		case r < 0x100 && r != '\n' && r != '\r' && r != '\t':
			return fmt.Sprintf(`\x%02x`, r)
		}
		return strings.Trim(strconv.QuoteRune(r), "'")
	})
	b.writeString(string(quote))
}

func formatFloat(f float64) string {
	const smallestPlain, largestPlain = 1e-4, 1e16 // beyond these Python writes an exponent
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(f), "+"))
	case size != 0 && size < smallestPlain || size >= largestPlain:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}
