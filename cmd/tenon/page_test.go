package main

import (
	"bytes"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
)

func TestANodeNameStaysText(t *testing.T) {
	const placeholder = "a_name_that_tests_replace_with_another_as_long"
	name := "\"><img src=x>'</td>&lt;\x1b[2J\n\t\x00\u202e\xff"
	name += strings.Repeat("_", len(placeholder)-len(name))
	model := copyOf(t, "named.onnx", bytes.Replace(must(os.ReadFile(lookupModel)), []byte(placeholder), []byte(name), 1))
	path := filepath.Join(t.TempDir(), "page.html")
	status, table, stderr := execute(t, "", "explain", model, "--html", path)
	if status != 0 {
		t.Fatal(stderr)
	}
	page := string(must(os.ReadFile(path)))
	const shown = `><img src=x>'</td>&lt;\x1b[2J\n\t\x00\u202e\xff_`
	for _, text := range []string{table, html.UnescapeString(page)} {
		if !strings.Contains(text, shown) || strings.ContainsAny(text, "\x1b\t\x00\u202e\ufffd") {
			t.Errorf("the name is not shown as %s in\n%s", shown, text)
		}
	}
	if found := regexp.MustCompile(`<img|<script|<link|url\(|href="[^#]|ZgotmplZ`).FindString(page); found != "" {
		t.Errorf("the page has %q:\n%s", found, page)
	}
	if rows, bars := strings.Count(page, `<tr id="k`), strings.Count(page, `style="left: `); rows < 3 || bars < rows {
		t.Errorf("the page has %d rows and %d bars", rows, bars)
	}
}

func TestAFailedExplanationLeavesThePageAlone(t *testing.T) {
	path := copyOf(t, "page.html", []byte("old"))
	for want, args := range map[string][]string{
		"org.example.Bake":  {unsupportedModel, "--html", path},
		"stablehlo":         {affineModel, "--html", path, "--stablehlo"},
		"needs a file":      {affineModel, "--html="},
		"missing/page.html": {affineModel, "--html", "missing/page.html"},
	} {
		status, stdout, stderr := execute(t, "", append([]string{"explain"}, args...)...)
		if status == 0 || stdout != "" || !strings.Contains(stderr, want) || string(must(os.ReadFile(path))) != "old" {
			t.Errorf("%v: status %d, %q, %q", args, status, stdout, stderr)
		}
	}
}

func TestAResultKeepsItsLaneUntilItsLastReader(t *testing.T) {
	rows, lanes := layOutGraph([]tenon.Kernel{{}, {Reads: []int{0}}, {Reads: []int{1}}, {Reads: []int{0, 2}}})
	want := []graphRow{{0, "M1 2V4"}, {1, "M3 2V4M1 0V4M1 0Q1 2 3 2"}, {1, "M3 2V4M1 0V4M3 0Q3 2 3 2"}, {0, "M1 0Q1 2 1 2M3 0Q3 2 1 2"}}
	if !slices.Equal(rows, want) || lanes != 2 {
		t.Errorf("got %v in %d lanes, want %v", rows, lanes, want)
	}
	wide := make([]tenon.Kernel, 100)
	for i := range 99 {
		wide[99].Reads = append(wide[99].Reads, i)
	}
	if _, lanes := layOutGraph(wide); lanes != mostLanes {
		t.Errorf("a wide graph has %d lanes", lanes)
	}
}

func TestTicksAreRound(t *testing.T) {
	for total, want := range map[time.Duration][]time.Duration{0: nil, 230: {0, 50, 100, 150, 200}, 1500: {0, 200, 400, 600, 800, 1000, 1200}} {
		if got := ticksTo(total); !slices.Equal(got, want) {
			t.Errorf("to %v: got %v, want %v", total, got, want)
		}
	}
}
