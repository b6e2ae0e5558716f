package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/npy"
	"github.com/tenon-ml/tenon/safetensors"
)

const tinyModel = "../../models/bert/testdata/base"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func execute(t *testing.T, stdin string, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = run(t.Context(), args, strings.NewReader(stdin), &out, &errs)
	return status, out.String(), errs.String()
}

func succeed(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	status, stdout, stderr := execute(t, stdin, args...)
	if status != 0 || stderr != "" {
		t.Fatalf("%q: status %d, %s", args, status, stderr)
	}
	return stdout
}

// cases holds texts, of which the last is too long for tinyModel, and their vectors from sentence-transformers.
type cases struct {
	Texts             []string
	Tokens            []int
	Vectors, Averaged map[string][][]float32
}

func readCases() (c cases) {
	must(0, json.Unmarshal(must(os.ReadFile(tinyModel+"/../cases.json")), &c))
	return c
}

// reference returns the texts that fit, one of them blank, and their vectors.
func reference() (texts []string, vectors [][]float32) {
	c := readCases()
	last := len(c.Texts) - 1
	return c.Texts[:last], c.Vectors["base"][:last]
}

func near(got, want []float32) bool {
	return slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 5e-5 })
}

func checkLines(t *testing.T, stdout string, want [][]float32) {
	t.Helper()
	var got [][]float32
	for line := range strings.Lines(stdout) {
		var vector []float32
		must(0, json.Unmarshal([]byte(line), &vector))
		got = append(got, vector)
	}
	if !slices.EqualFunc(got, want, near) {
		t.Errorf("got %d vectors %.80v, want %d", len(got), stdout, len(want))
	}
}

func TestEmbedReadsArgumentsAndAnyText(t *testing.T) {
	texts, want := reference()
	checkLines(t, succeed(t, "unread", append([]string{"embed", tinyModel}, texts...)...), want)
	windows := "\ufeff" + strings.Join(texts, "\r\n") + "\r\n"
	wide := func(order binary.ByteOrder) string {
		return string(must(binary.Append(nil, order, utf16.Encode([]rune(windows)))))
	}
	for name, stdin := range map[string]string{
		"clean": strings.Join(texts, "\n") + "\n", "no last line end": strings.Join(texts, "\n"),
		"BOM and CRLF": windows, "UTF-16LE": wide(binary.LittleEndian), "UTF-16BE": wide(binary.BigEndian),
	} {
		t.Run(name, func(t *testing.T) { checkLines(t, succeed(t, stdin, "embed", tinyModel), want) })
	}
	checkLines(t, succeed(t, "", "embed", tinyModel), nil)
	checkLines(t, succeed(t, strings.Repeat("\na\n", groupLines), "embed", tinyModel), slices.Repeat(want[1:3], groupLines))
}

func TestEmbedLongTexts(t *testing.T) {
	c := readCases()
	stdin, last := strings.Join(c.Texts, "\n"), len(c.Texts)-1
	checkLines(t, succeed(t, stdin, "embed", tinyModel, "--long-texts", "truncate"), c.Vectors["base"])
	checkLines(t, succeed(t, stdin, "embed", tinyModel, "--long-texts", "average"), c.Averaged["base"])

	// The long line is not in the first group.
	status, stdout, stderr := execute(t, strings.Repeat("a\n", groupLines+1)+c.Texts[last]+"\na", "embed", tinyModel)
	checkLines(t, stdout, slices.Repeat(c.Vectors["base"][2:3], groupLines+1))
	want := fmt.Sprintf("line %d has %d tokens, and the model reads at most 40", groupLines+2, c.Tokens[last])
	if status != exitFailure || !strings.Contains(stderr, want) {
		t.Errorf("status %d, %s", status, stderr)
	}
}

func TestEmbedAnswersBeforeTheInputEnds(t *testing.T) {
	texts, want := reference()
	stdin, feed := io.Pipe()
	defer feed.Close()
	answers, stdout := io.Pipe()
	ctx, interrupt := context.WithCancel(t.Context())
	status := make(chan int)
	var stderr strings.Builder
	go func() { status <- run(ctx, []string{"embed", tinyModel}, stdin, stdout, &stderr) }()
	reader := bufio.NewReader(answers)
	for i, text := range texts[:4] {
		must(io.WriteString(feed, text+"\n"))
		checkLines(t, must(reader.ReadString('\n')), want[i:i+1])
	}
	interrupt()
	if got := <-status; got != exitFailure || stderr.String() != "tenon: interrupted\n" {
		t.Errorf("status %d, %s", got, &stderr)
	}
}

func TestEmbedToAFile(t *testing.T) {
	texts, want := reference()
	path := filepath.Join(t.TempDir(), "v.npy")
	for _, rows := range []int{0, len(texts)} {
		stdout := succeed(t, strings.Join(texts[:rows], "\n"), "embed", tinyModel, "--out", path)
		got := must(npy.Load(path))
		if stdout != "" || got.Shape() != tenon.NewShape(tenon.F32, rows, 12) || !near(must(tenon.Data[float32](got)), slices.Concat(want[:rows]...)) {
			t.Errorf("printed %q and wrote %v", stdout, got)
		}
	}
}

func TestEmbedStopsAtAnotherEncoding(t *testing.T) {
	_, want := reference()
	status, stdout, stderr := execute(t, "a\ncaf\xe9\na\n", "embed", tinyModel)
	checkLines(t, stdout, want[2:3])
	if status != exitFailure || !strings.Contains(stderr, "line 2 is not UTF-8") {
		t.Errorf("status %d, %s", status, stderr)
	}
}

func TestErrorsAreOneLine(t *testing.T) {
	t.Setenv("HF_HUB_OFFLINE", "1")
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	changed := func(file, contents string) string {
		folder := t.TempDir()
		must(0, os.CopyFS(folder, os.DirFS(tinyModel)))
		must(0, os.WriteFile(filepath.Join(folder, file), []byte(contents), 0o666))
		return folder
	}
	cut := changed("model.safetensors", string(must(os.ReadFile(tinyModel + "/model.safetensors"))[:9000]))
	for _, test := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"embed", "nobody/nothing", "a"}, exitFailure, "nobody/nothing"},
		{[]string{"embed", t.TempDir(), "a"}, exitFailure, "config.json"},
		{[]string{"embed", changed("config.json", `{"model_type":"gpt2"}`), "a"}, exitFailure, "gpt2 model; use tenon generate"},
		{[]string{"embed", cut, "a"}, exitFailure, "model.safetensors: cut off"},
		{[]string{"embed", tinyModel, "a", "--out", filepath.Join(cut, "absent", "v.npy")}, exitFailure, "v.npy"},
		{[]string{"inspect", filepath.Join(cut, "model.safetensors")}, exitFailure, "cut off"},
		{[]string{"inspect", "absent\nfile"}, exitFailure, `absent\nfile`},
		{[]string{"inspect", cut}, exitFailure, "not a regular file"},
		{[]string{"embed"}, exitUsage, "needs a MODEL (see tenon embed --help)"},
		{[]string{"embed", tinyModel, "--out="}, exitUsage, "needs a file name"},
		{[]string{"embed", tinyModel, "--long-texts=cut"}, exitUsage, `truncate or average, not "cut"`},
		{[]string{"embed", tinyModel, "caf\xe9"}, exitFailure, "text 1 is not UTF-8"},
		{[]string{"embed", tinyModel, "--fast"}, exitUsage, "unknown flag: --fast"},
		{[]string{"inspect"}, exitUsage, "1 arg"},
		{[]string{"info", "more"}, exitUsage, "more"},
		{[]string{"embedd"}, exitUsage, "Did you mean this? embed"},
		{[]string{"help", "nope"}, exitUsage, `no help for "nope"`},
		{[]string{"help", "embed", "more"}, exitUsage, `no help for "embed more"`},
		{[]string{"completion"}, exitUsage, "bash, fish, powershell or zsh"},
		{[]string{"completion", "csh"}, exitUsage, "csh"},
	} {
		status, stdout, stderr := execute(t, "", test.args...)
		if status != test.status || stdout != "" || !strings.Contains(stderr, test.want) || strings.Count(stderr, "\n") != 1 {
			t.Errorf("%q: status %d, %q, %q", test.args, status, stdout, stderr)
		}
	}
	if status, _, stderr := execute(t, ""); status != exitUsage || !strings.Contains(stderr, "inspect") {
		t.Errorf("no arguments: status %d, %s", status, stderr)
	}
}

func TestInspect(t *testing.T) {
	path := filepath.Join(t.TempDir(), "nameless")
	matrix := tenon.Zeros(tenon.F16, 2, 3)
	tensors := map[string]tenon.Tensor{"é\x1b[2J\n\t\u202e": matrix, "b": tenon.Scalar(1)}
	const table = "b                   i64  []     8 B\n" + `é\x1b[2J\n\t\u202e  f16  [2 3]  12 B` + "\n2 tensors, 20 B\n"
	check := func(saving error, want string) {
		t.Helper()
		if got := succeed(t, "", "inspect", must(path, saving)); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	}
	check(safetensors.Save(t.Context(), path, tensors, safetensors.SaveOptions{Metadata: map[string]string{"k\r": "\a"}}), table+`metadata k\r: \a`+"\n")
	check(npy.SaveArchive(t.Context(), path, tensors, npy.ArchiveOptions{}), table)
	check(npy.Save(t.Context(), path, matrix), "nameless  f16  [2 3]  12 B\n1 tensor, 12 B\n")
}

func TestInfo(t *testing.T) {
	want := regexp.MustCompile(`(?s)processor +\S.*back end +(avx512|avx2|neon|portable) \(\w.*threads +[1-9].*devices +cpu`)
	if got := succeed(t, "", "info"); !want.MatchString(got) {
		t.Errorf("got\n%s", got)
	}
}
