package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var stringMethods = map[string]func(text, arguments) any{
	"strip":      func(t text, a arguments) any { return stripRight(stripLeft(t, a), a) },
	"lstrip":     func(t text, a arguments) any { return stripLeft(t, a) },
	"rstrip":     func(t text, a arguments) any { return stripRight(t, a) },
	"startswith": func(t text, a arguments) any { return hasAffix(t, a, strings.HasPrefix) },
	"endswith":   func(t text, a arguments) any { return hasAffix(t, a, strings.HasSuffix) },
	"removeprefix": func(t text, a arguments) any {
		a.scan(len(t.s))
		return t.from(len(t.s) - len(strings.TrimPrefix(t.s, a.firstText("prefix").s)))
	},
	"removesuffix": func(t text, a arguments) any {
		a.scan(len(t.s))
		return t.slice(0, len(strings.TrimSuffix(t.s, a.firstText("suffix").s)))
	},
	"split":      func(t text, a arguments) any { return split(t, a) },
	"rsplit":     rightSplit,
	"splitlines": func(t text, a arguments) any { return a.lines(t, a.flag(0, "keepends")) },
	"partition":  func(t text, a arguments) any { return partition(t, a, strings.Index, len(t.s)) },
	"rpartition": func(t text, a arguments) any { return partition(t, a, strings.LastIndex, 0) },
	"join":       func(t text, a arguments) any { return a.join(a.elements(a.required(0, "iterable")), t) },
	"replace":    replace,
	"format":     format,
	"find":       func(t text, a arguments) any { return search(t, a, strings.Index) },
	"rfind":      func(t text, a arguments) any { return search(t, a, strings.LastIndex) },
	"index": func(t text, a arguments) any {
		i := search(t, a, strings.Index)
		if i < 0 {
			panic(failf("the substring is not found"))
		}
		return i
	},
	"count": func(t text, a arguments) any {
		part := a.firstText("sub")
		return int64(strings.Count(as[text](slice(t, a.after(1))).s, part.s))
	},
	"upper":      func(t text, a arguments) any { return a.mapped(t, upper) },
	"lower":      func(t text, a arguments) any { return a.mapped(t, lower) },
	"title":      func(t text, a arguments) any { return a.titled(t, func(r rune) bool { return !isCased(r) }) },
	"capitalize": func(t text, a arguments) any { return a.titled(t, func(rune) bool { return false }) },
	"center":     func(t text, a arguments) any { return a.pad(t, a.int(0, "width", defaultWidth), '^', fill(a)) },
	"ljust":      func(t text, a arguments) any { return a.pad(t, a.int(0, "width", 0), '<', fill(a)) },
	"rjust":      func(t text, a arguments) any { return a.pad(t, a.int(0, "width", 0), '>', fill(a)) },
	"isspace":    consistsOf(isSpace),
	"isdigit":    consistsOf(unicode.IsDigit),
	"isalpha":    consistsOf(unicode.IsLetter),
	"isalnum":    consistsOf(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }),
	"islower":    func(t text, a arguments) any { return a.hasOneCase(t, unicode.IsLower, unicode.IsUpper) },
	"isupper":    func(t text, a arguments) any { return a.hasOneCase(t, unicode.IsUpper, unicode.IsLower) },
}

// defaultWidth is that of the filter center.
const defaultWidth = 80

func upper(r rune) string {
	if r == 'ß' {
		return "SS"
	}
	return string(unicode.ToUpper(r))
}

func lower(r rune) string { return string(unicode.ToLower(r)) }

func isCased(r rune) bool { return unicode.IsLower(r) || unicode.IsUpper(r) || unicode.IsTitle(r) }

// titled puts the first character of each word in title case, and the others in lower case.
func (m *machine) titled(t text, endsWord func(rune) bool) text {
	first := true
	return m.mapped(t, func(r rune) string {
		changed := lower(r)
		if first {
			changed = string(unicode.ToTitle(r))
		}
		first = endsWord(r)
		return changed
	})
}

func consistsOf(class func(rune) bool) func(text, arguments) any {
	return func(t text, a arguments) any {
		a.step(int64(len(t.s)))
		return t.s != "" && strings.TrimLeftFunc(t.s, class) == ""
	}
}

func (m *machine) hasOneCase(t text, wanted, other func(rune) bool) bool {
	m.step(int64(len(t.s)))
	return strings.ContainsFunc(t.s, wanted) && !strings.ContainsFunc(t.s, other)
}

// stripped returns the test for the characters that strip removes, which charges for each use.
func stripped(a arguments) func(rune) bool {
	chars := a.optional(0, "chars", nil)
	return func(r rune) bool {
		if chars == nil {
			a.step(1)
			return isSpace(r)
		}
		set := as[text](chars).s
		a.scan(len(set))
		return strings.ContainsRune(set, r)
	}
}

func stripLeft(t text, a arguments) text {
	return t.from(len(t.s) - len(strings.TrimLeftFunc(t.s, stripped(a))))
}

func stripRight(t text, a arguments) text {
	return t.slice(0, len(strings.TrimRightFunc(t.s, stripped(a))))
}

func hasAffix(t text, a arguments, has func(s, affix string) bool) bool {
	affixes := []any{a.required(0, "affix")}
	if l, ok := affixes[0].(*list); ok {
		affixes = l.items
	}
	if len(a.positional) > 1 {
		t = as[text](slice(t, a.after(1)))
	}
	return slices.ContainsFunc(affixes, func(affix any) bool {
		a.scan(len(as[text](affix).s))
		return has(t.s, as[text](affix).s)
	})
}

// search returns the index, in characters, of the match that find chooses, or -1.
func search(t text, a arguments, find func(s, part string) int) int64 {
	part := a.firstText("sub")
	start, stop := forwardRange(a.after(min(1, len(a.positional))), a.length(t))
	s := t.s[t.offset(start):t.offset(stop)]
	i := find(s, part.s)
	if i < 0 {
		return -1
	}
	return int64(start + utf8.RuneCountInString(s[:i]))
}

func partition(t text, a arguments, find func(s, part string) int, otherwise int) any {
	a.scan(len(t.s))
	separator := a.firstText("sep").s
	i := find(t.s, separator)
	if i < 0 {
		i, separator = otherwise, ""
	}
	return a.tuple(t.slice(0, i), t.slice(i, i+len(separator)), t.from(i+len(separator)))
}

func split(t text, a arguments) *list {
	limit := a.int(1, "maxsplit", -1)
	separator := a.optional(0, "sep", nil)
	if separator == nil {
		return a.words(t, limit)
	}
	return a.splitAt(t, as[text](separator), limit)
}

func (m *machine) splitAt(t, separator text, limit int64) *list {
	if separator.s == "" {
		panic(failf("the separator is empty"))
	}
	parts := m.list()
	for ; limit != 0; limit-- {
		i := m.find(t, separator)
		if i < 0 {
			break
		}
		m.push(parts, t.slice(0, i))
		t = t.from(i + len(separator.s))
	}
	m.push(parts, t)
	return parts
}

func (m *machine) words(t text, limit int64) *list {
	m.step(int64(len(t.s)))
	words := m.list()
	for ; ; limit-- {
		t = t.from(len(t.s) - len(strings.TrimLeftFunc(t.s, isSpace)))
		if t.s == "" {
			return words
		}
		end := strings.IndexFunc(t.s, isSpace)
		if end < 0 || limit == 0 {
			end = len(t.s)
		}
		m.push(words, t.slice(0, end))
		t = t.from(end)
	}
}

// rightSplit splits the mirror image of t.
func rightSplit(t text, a arguments) any {
	separator := a.optional(0, "sep", nil)
	if separator != nil {
		separator = a.reversed(as[text](separator))
	}
	a.positional = []any{separator, a.int(1, "maxsplit", -1)}
	parts := split(a.reversed(t), a)
	slices.Reverse(parts.items)
	for i, part := range parts.items {
		parts.items[i] = a.reversed(as[text](part))
	}
	return parts
}

func (m *machine) reversed(t text) text {
	b := m.builder()
	for end := len(t.s); end > 0; {
		_, size := utf8.DecodeLastRuneInString(t.s[:end])
		b.write(t.slice(end-size, end))
		end -= size
	}
	return b.text()
}

func (m *machine) lines(t text, keepEnds bool) *list {
	m.step(int64(len(t.s)))
	lines := m.list()
	for t.s != "" {
		end := strings.IndexAny(t.s, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if end < 0 {
			end = len(t.s)
		}
		_, size := utf8.DecodeRuneInString(t.s[end:])
		if strings.HasPrefix(t.s[end:], "\r\n") {
			size = 2
		}
		next := end + size
		if keepEnds {
			end = next
		}
		m.push(lines, t.slice(0, end))
		t = t.from(next)
	}
	return lines
}

func (m *machine) join(items []any, separator text) text {
	m.step(int64(len(items)))
	b := m.builder()
	for i, item := range items {
		if i > 0 {
			b.write(separator)
		}
		b.write(m.str(item))
	}
	return b.text()
}

func replace(t text, a arguments) any {
	old, replacement := a.str(a.required(0, "old")), a.str(a.required(1, "new"))
	limit := a.int(2, "count", -1)
	b := a.builder()
	for first := true; limit != 0; first = false {
		skip := 0
		if old.s == "" && !first { // the empty string is found once at each place
			if t.s == "" {
				break
			}
			skip = t.offset(1)
		}
		i := a.find(t.from(skip), old)
		if i < 0 {
			break
		}
		b.write(t.slice(0, skip+i))
		b.write(replacement)
		t = t.from(skip + i + len(old.s))
		limit--
	}
	b.write(t)
	return b.text()
}

func fill(a arguments) text { return as[text](a.optional(1, "fillchar", literal(" "))) }

// pad widens t. The alignment is '<', '>' or '^'.
func (m *machine) pad(t text, width int64, alignment byte, fill text) text {
	room := max(0, max(0, width)-int64(m.length(t)))
	var left int64
	switch alignment {
	case '>':
		left = room
	case '^':
		left = room/2 + room&width&1 // Python's way to share out an odd column
	}
	return m.concat(m.concat(m.repeat(fill, left), t), m.repeat(fill, room-left))
}
