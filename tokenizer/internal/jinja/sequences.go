package jinja

import (
	"slices"
	"strconv"
	"strings"
)

func length(value any, a arguments) any {
	if t, ok := value.(text); ok {
		return int64(a.length(t))
	}
	return int64(len(a.elements(value)))
}

func itemFilter(index int64) func(any, arguments) any {
	return func(value any, a arguments) any {
		if t, ok := value.(text); ok {
			return a.characterAt(t, index)
		}
		items := a.elements(value)
		return itemAt(items, position(index, len(items)))
	}
}

func reverse(value any, a arguments) any {
	if t, ok := value.(text); ok {
		return a.reversed(t)
	}
	l := a.copyOf(value)
	slices.Reverse(l.items)
	return l
}

func items(value any, a arguments) any {
	if is[undefined](value) {
		return a.list()
	}
	return a.pairs(as[*dict](value))
}

// follow looks up a path such as "function.name", or an index. A nil path leads to the value itself.
func (m *machine) follow(value, path any) any {
	m.step(1)
	if path == nil {
		return value
	}
	t, ok := path.(text)
	if !ok {
		return m.item(value, path)
	}
	for name := range strings.SplitSeq(t.s, ".") {
		m.scan(len(name))
		if name != "" && strings.Trim(name, "0123456789") == "" {
			index, _ := strconv.ParseInt(name, 10, 64) // one that is too large stays out of range
			value = m.item(value, index)
		} else {
			value = m.item(value, literal(name))
		}
	}
	return value
}

func (m *machine) transform(value any, change func(any) any) *list {
	result := m.list()
	for _, item := range m.elements(value) {
		m.push(result, change(item))
	}
	return result
}

func mapItems(value any, a arguments) any {
	if !truth(value) {
		return a.list()
	}
	if len(a.positional) > 0 {
		name := a.firstText("filter").s
		return a.transform(value, func(item any) any { return applyFilter(name, item, a.after(1)) })
	}
	path, absent := a.required(0, "attribute"), a.keyword("default", nil)
	return a.transform(value, func(item any) any {
		found := a.follow(item, path)
		if is[undefined](found) && absent != nil {
			return absent
		}
		return found
	})
}

// selector returns the filter that keeps the items for which a test gives wanted.
func selector(wanted, byAttribute bool) func(any, arguments) any {
	return func(value any, a arguments) any {
		kept := a.list()
		if !truth(value) {
			return kept
		}
		var path any
		if byAttribute {
			path = itemAt(a.positional, 0)
			a = a.after(min(1, len(a.positional)))
		}
		for _, item := range a.elements(value) {
			subject := a.follow(item, path)
			passes := truth(subject)
			if len(a.positional) > 0 {
				passes = applyTest(a.firstText("test").s, subject, a.after(1))
			}
			if passes == wanted {
				a.push(kept, item)
			}
		}
		return kept
	}
}

func joinFilter(value any, a arguments) any {
	path := a.optional(1, "attribute", nil)
	parts := a.transform(value, func(item any) any { return a.follow(item, path) })
	return a.join(parts.items, a.str(a.optional(0, "d", text{})))
}

// sortKey returns the function that gives what an item is ordered by.
func (m *machine) sortKey(caseSensitive bool, path any) func(any) any {
	return func(item any) any {
		key := m.follow(item, path)
		if t, ok := key.(text); ok && !caseSensitive {
			return m.mapped(t, lower)
		}
		return key
	}
}

func (m *machine) sorted(value any, descending bool, key func(any) any) *list {
	type keyed struct{ key, item any }
	result := m.copyOf(value)
	entries := make([]keyed, len(result.items))
	for i, item := range result.items {
		entries[i] = keyed{key(item), item}
	}
	slices.SortStableFunc(entries, func(x, y keyed) int {
		if descending {
			x, y = y, x
		}
		return m.compare(x.key, y.key)
	})
	for i, entry := range entries {
		result.items[i] = entry.item
	}
	return result
}

func sortFilter(value any, a arguments) any {
	key := a.sortKey(a.flag(1, "case_sensitive"), a.optional(2, "attribute", nil))
	return a.sorted(value, a.flag(0, "reverse"), key)
}

func dictSort(value any, a arguments) any {
	var column int64
	if a.equal(a.optional(1, "by", nil), literal("value")) {
		column = 1
	}
	return a.sorted(a.pairs(as[*dict](value)), a.flag(2, "reverse"), a.sortKey(a.flag(0, "case_sensitive"), column))
}

func unique(value any, a arguments) any {
	key := a.sortKey(a.flag(0, "case_sensitive"), a.optional(1, "attribute", nil))
	seen := a.dict()
	for _, item := range a.elements(value) {
		identity := key(item)
		if !a.contains(seen, identity) {
			a.put(seen, identity, item)
		}
	}
	return a.list(seen.values...)
}

// extreme returns the filter for the largest item if sign is +1, and the smallest if it is -1.
func extreme(sign int) func(any, arguments) any {
	return func(value any, a arguments) any {
		key := a.sortKey(a.flag(0, "case_sensitive"), a.optional(1, "attribute", nil))
		return itemAt(a.sorted(value, sign > 0, key).items, 0)
	}
}

func sum(value any, a arguments) any {
	path, total := a.optional(0, "attribute", nil), a.optional(1, "start", int64(0))
	for _, item := range a.elements(value) {
		total = a.operate(total, "+", a.follow(item, path))
	}
	return total
}

func batch(value any, a arguments) any {
	size, filler := integer(a.required(0, "linecount")), a.optional(1, "fill_with", nil)
	batches := a.list()
	var row *list
	for _, item := range a.elements(value) {
		if row == nil || int64(len(row.items)) == size {
			row = a.list()
			a.push(batches, row)
		}
		a.push(row, item)
	}
	for row != nil && filler != nil && int64(len(row.items)) < size {
		a.push(row, filler)
	}
	return batches
}
