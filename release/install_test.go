//go:build integration && linux

package main

import (
	"debug/buildinfo"
	"debug/elf"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const (
	modulePath = "github.com/tenon-ml/tenon"
	version    = "v0.99.0"
	megabyte   = 1e6
)

func run(t *testing.T, folder string, command ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = folder, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", command, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

// publish commits and tags the working tree in a repository of its own, and returns its URL.
func publish(t *testing.T) string {
	repository := t.TempDir()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_ALLOW_PROTOCOL", "file")
	run(t, repository, "git", "init", "--quiet")
	run(t, "..", "git", "--git-dir", filepath.Join(repository, ".git"), "--work-tree", ".", "add", "--all")
	run(t, repository, "git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "--quiet", "--message", "Release")
	run(t, repository, "git", "tag", version)
	return "file://" + repository
}

// embedsTexts runs a command with a model and texts after it, and compares its vectors with sentence-transformers'.
func embedsTexts(t *testing.T, command ...string) {
	t.Helper()
	var want struct {
		Texts   []string
		Vectors map[string][][]float64
	}
	must(0, json.Unmarshal(must(os.ReadFile("../models/bert/testdata/cases.json")), &want))
	last := len(want.Texts) - 1 // which is too long for the model
	want.Texts, want.Vectors["base"] = want.Texts[:last], want.Vectors["base"][:last]
	folder := t.TempDir()
	must(0, os.CopyFS(filepath.Join(folder, "model"), os.DirFS("../models/bert/testdata/base")))
	var got [][]float64
	for line := range strings.Lines(run(t, folder, slices.Concat(command, []string{"./model"}, want.Texts)...)) {
		var vector []float64
		must(0, json.Unmarshal([]byte(line), &vector))
		got = append(got, vector)
	}
	near := func(a, b []float64) bool {
		return slices.EqualFunc(a, b, func(a, b float64) bool { return math.Abs(a-b) < 5e-5 })
	}
	if len(got) == 0 || !slices.EqualFunc(got, want.Vectors["base"], near) {
		t.Errorf("%q gives %v, want %v", command, got, want.Vectors["base"])
	}
}

func isStatic(binary string) bool {
	file := must(elf.Open(binary))
	defer file.Close()
	return !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC })
}

func checkSize(t *testing.T, path string, limit float64) {
	t.Helper()
	size := float64(must(os.Stat(path)).Size())
	if t.Logf("%s is %.1f MB, of at most %.0f", filepath.Base(path), size/megabyte, limit/megabyte); size >= limit {
		t.Fail()
	}
}

// checkOnlyEmbeds looks for what the program that embeds texts has no use for. It does need an HTTP client, for the Hub.
func checkOnlyEmbeds(t *testing.T, module string) {
	t.Helper()
	packages := regexp.MustCompile(`(?m)^(image/(gif|jpeg|png)|golang.org/x/image|github.com/prometheus|` +
		modulePath + `/(audio|models/(server|vision|whisper|internal/picture)))\b.*`)
	if found := packages.FindAllString(run(t, module, "go", "list", "-deps", "./embed"), -1); found != nil {
		t.Errorf("embed imports %q", found)
	}
	symbols := run(t, module, "go", "tool", "nm", filepath.Join("bin", "embed"))
	if !strings.Contains(symbols, "net/http.(*Client).") || strings.Contains(symbols, "net/http.(*Server).Serve") {
		t.Error("embed should link net/http's client, and not its server")
	}
}

func TestInstallingFromAClone(t *testing.T) {
	clone, bin := t.TempDir(), t.TempDir()
	run(t, clone, "git", "clone", "--quiet", publish(t), ".")
	t.Setenv("GOBIN", bin)
	t.Setenv("GOFLAGS", "-trimpath") // so that the archive's build finds these packages in the cache
	t.Setenv("CGO_ENABLED", "0")
	for _, tags := range []string{"", "nopjrt"} {
		run(t, clone, "go", "install", "-tags="+tags, "./cmd/tenon")
		embedsTexts(t, filepath.Join(bin, "tenon"), "embed")
		if static := isStatic(filepath.Join(bin, "tenon")); static != (tags == "nopjrt") {
			t.Errorf("with the tags %q, static is %v", tags, static)
		}
	}
}

func TestUnpackingAnArchive(t *testing.T) {
	clone, unpacked := t.TempDir(), t.TempDir()
	run(t, clone, "git", "clone", "--quiet", publish(t), ".")
	archive := run(t, unpacked, filepath.Join(clone, "release", "archive"), "dist")
	must(0, os.RemoveAll(clone))
	run(t, unpacked, "tar", "-xzf", archive)
	folder := filepath.Join(unpacked, "tenon-"+version+"-linux-"+runtime.GOARCH)
	embedsTexts(t, filepath.Join(folder, "tenon"), "embed")
	notices := []string{"LICENSE", "README.md", "CHANGELOG.md"}
	for _, module := range must(buildinfo.ReadFile(filepath.Join(folder, "tenon"))).Deps {
		notices = append(notices, "licenses/"+module.Path+"/LICENSE*")
	}
	for _, pattern := range notices {
		if len(must(filepath.Glob(filepath.Join(folder, pattern)))) == 0 {
			t.Errorf("the archive has no %s", pattern)
		}
	}
}

func TestRequiringThroughGit(t *testing.T) {
	// A module cache of its own keeps this version out of the user's, which still supplies the dependencies.
	cache, user := t.TempDir(), t.TempDir()
	for name, value := range map[string]string{
		"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "url." + publish(t) + ".insteadOf", "GIT_CONFIG_VALUE_0": "https://" + modulePath,
		"GOPROXY":   "file://" + run(t, "", "go", "env", "GOMODCACHE") + "/cache/download," + run(t, "", "go", "env", "GOPROXY"),
		"GOFLAGS":   "-modcacherw -trimpath",
		"GOPRIVATE": modulePath, "GOMODCACHE": cache, "GOSUMDB": "off", "CGO_ENABLED": "0",
	} {
		t.Setenv(name, value)
	}
	must(0, os.CopyFS(user, os.DirFS("testdata")))
	run(t, user, "go", "mod", "init", "example.org/user")
	run(t, user, "go", "get", modulePath+"/models/bert@"+version)
	run(t, user, "go", "build", "-o", "bin/", "./...")

	embedsTexts(t, filepath.Join(user, "bin", "embed"))
	checkOnlyEmbeds(t, user)
	checkSize(t, filepath.Join(cache, "cache", "download", modulePath, "@v", version+".zip"), 15*megabyte)

	core := filepath.Join(user, "bin", "core")
	// Element (i, j) of the gradient is the sum of column i and of row j.
	if got := run(t, "", core); got != "[7 11 9 13] <nil>" {
		t.Errorf("core prints %s", got)
	}
	checkSize(t, core, 10*megabyte)
	var linked []string
	for _, module := range must(buildinfo.ReadFile(core)).Deps {
		linked = append(linked, module.Path)
	}
	if !isStatic(core) || !slices.Equal(linked, []string{modulePath, "golang.org/x/sys"}) {
		t.Errorf("core links %q, and static is %v", linked, isStatic(core))
	}
	t.Setenv("CGO_ENABLED", "1") // the default where there is a C compiler, which must leave it static too
	if uses := strings.Fields(run(t, user, "go", "list", "-deps", "-f", "{{if .CgoFiles}}{{.ImportPath}}{{end}}", "./core")); len(uses) > 0 {
		t.Errorf("%q use cgo", uses)
	}
}
