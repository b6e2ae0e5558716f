package textfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf16"
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

var encodings = map[string]func(string) string{
	"UTF-8":        func(s string) string { return s },
	"UTF-8 BOM":    func(s string) string { return "\ufeff" + s },
	"UTF-16LE BOM": func(s string) string { return inUTF16(binary.LittleEndian, "\ufeff"+s) },
	"UTF-16BE BOM": func(s string) string { return inUTF16(binary.BigEndian, "\ufeff"+s) },
}

func readLines(r io.Reader) (lines []string, err error) {
	for line, err := range Lines(r) {
		if err != nil {
			return lines, err
		}
		lines = append(lines, line)
	}
	return lines, nil
}

func TestLinesInEveryEncodingAndEnding(t *testing.T) {
	for _, want := range [][]string{
		{"café 😀", "", "  ", "中文", "last"},
		{"", "", "a"},
		{"a"},
		{"一一一上海", "你好"},
		{"你好世界你好世界", "你好"},
		{"привет", "мир"},
		{"a real \ufffd", "\ufffd"},
		{strings.Repeat("long 😀 ", 20_000), "short"},
	} {
		for name, encode := range encodings {
			for _, ending := range []string{"\n", "\r\n", "\r"} {
				for _, last := range []string{ending, ""} {
					got, err := readLines(strings.NewReader(encode(strings.Join(want, ending) + last)))
					if err != nil || !slices.Equal(got, want) {
						t.Errorf("%s, ending %q, last %q: got %.20q, %v; want %.20q", name, ending, last, got, err, want)
					}
				}
			}
		}
	}
}

func TestLinesFromSingleBytes(t *testing.T) {
	want := []string{"a😀b", "", "上"}
	for name, encode := range encodings {
		got, err := readLines(iotest.OneByteReader(strings.NewReader(encode("a😀b\r\n\r\n上"))))
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestLinesComeBeforeTheInputEnds(t *testing.T) {
	for name, encode := range encodings {
		for _, first := range []string{"a\n", "a\r", "\n"} {
			r, w := io.Pipe()
			go func() { _, _ = io.WriteString(w, encode(first)) }()
			timer := time.AfterFunc(10*time.Second, func() { _ = w.Close() })
			for line, err := range Lines(r) {
				if line != strings.TrimSpace(first) || err != nil {
					t.Errorf("%s: got %q, %v from %q", name, line, err, first)
				}
				break
			}
			if !timer.Stop() {
				t.Fatalf("%s: waited for more after %q", name, first)
			}
		}
	}
}

func TestLinesOfNoText(t *testing.T) {
	for name, encode := range encodings {
		if got, err := readLines(strings.NewReader(encode(""))); got != nil || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestLinesStopAtAFailedRead(t *testing.T) {
	broken := errors.New("broken pipe")
	for name, encode := range encodings {
		got, err := readLines(io.MultiReader(strings.NewReader(encode("a\nb")), iotest.ErrReader(broken)))
		if !errors.Is(err, broken) || !slices.Equal(got, []string{"a"}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestWhatIsNotTextIsRefused(t *testing.T) {
	const zero, invalid, half = "holds a zero byte", "is not UTF-8", "holds half of a UTF-16 character"
	for name, c := range map[string]struct {
		input string
		line  int
		want  string
	}{
		"Latin-1":              {"a\r\ncaf\xe9\n", 2, invalid},
		"Latin-1 after a mark": {"\ufeffa\ncaf\xe9", 2, invalid},
		"cut UTF-8":            {"é\n\xe4\xb8", 2, invalid},
		"half a mark":          {"\xff", 1, invalid},
		"stray zero":           {"a\n\none\x00two\n", 3, zero},
		"UTF-16LE, no mark":    {inUTF16(binary.LittleEndian, "{}\n"), 1, zero},
		"UTF-16BE, no mark":    {inUTF16(binary.BigEndian, "{}\n"), 1, zero},
		"UTF-32LE":             {"\xff\xfe\x00\x00a\x00\x00\x00", 1, zero},
		"UTF-32BE":             {"\x00\x00\xfe\xff\x00\x00\x00a", 1, zero},
		"lone high surrogate":  {"\xff\xfea\x00\n\x00\x00\xd8a\x00", 2, half},
		"lone low surrogate":   {"\xfe\xff\xdc\x00\x00a", 1, half},
		"half a unit":          {"\xff\xfea\x00\n\x00b", 2, half},
	} {
		path := filepath.Join(t.TempDir(), "text")
		if err := os.WriteFile(path, []byte(c.input), 0o600); err != nil {
			t.Fatal(err)
		}
		lines, linesErr := readLines(strings.NewReader(c.input))
		if len(lines) != c.line-1 {
			t.Errorf("%s: got %q before the error", name, lines)
		}
		_, textErr := ReadText(path)
		want := fmt.Sprintf("line %d %s", c.line, c.want)
		for _, err := range []error{linesErr, textErr, ReadJSON(path, new(any))} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", name, err, want)
			}
		}
	}
}

func TestReadJSON(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.json")
	var config struct{ Name string }
	if err := ReadJSON(path, &config); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: got %v", err)
	}
	read := func(content string) error {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		config.Name = ""
		return ReadJSON(path, &config)
	}
	for name, encode := range encodings {
		if err := read(encode("{\r\n\t\"name\": \"é😀\ufffd\"\r\n}\r\n")); err != nil || config.Name != "é😀\ufffd" {
			t.Errorf("%s: got %q, %v", name, config.Name, err)
		}
	}
	for content, want := range map[string]string{
		"{\n\n\"name\" 1}": "config.json: invalid JSON on line 3",
		"":                 "unexpected end",
		`{"Name": 1}`:      `unexpected JSON number in field "Name"`,
		"[]":               "unexpected JSON array",
	} {
		if err := read(content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func ExampleLines() {
	for line, err := range Lines(strings.NewReader("\ufeffone\r\n\r\nthree")) {
		fmt.Printf("%q %v\n", line, err)
	}
	// Output:
	// "one" <nil>
	// "" <nil>
	// "three" <nil>
}
