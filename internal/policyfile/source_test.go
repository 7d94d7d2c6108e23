package policyfile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"headgate.dev/headgate/internal/policy"
)

// served is a Source whose polls the test makes itself.
type served struct {
	t        *testing.T
	source   *Source
	log      strings.Builder
	policies []*policy.Policy
}

// serve writes files into a new working directory, and opens path.
func serve(t *testing.T, path string, files map[string]string) *served {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		write(t, name, text)
	}
	return open(t, path)
}

func open(t *testing.T, path string) *served {
	t.Helper()
	s := &served{t: t}
	var err error
	s.source, err = Open(path, slog.New(slog.NewTextHandler(&s.log, nil)), func(p []*policy.Policy) { s.policies = p })
	must(t, err)
	return s
}

// expect polls twice, and checks which policies are in force, which of them are new, and the gauge.
func (s *served) expect(inForce, recompiled string, invalid int) {
	s.t.Helper()
	before := s.policies
	s.source.poll()
	s.source.poll()
	fresh := slices.DeleteFunc(slices.Clone(s.policies), func(p *policy.Policy) bool { return slices.Contains(before, p) })
	if namesOf(s.policies) != inForce || namesOf(fresh) != recompiled || s.source.Invalid() != invalid {
		s.t.Fatalf("in force %q, new %q, invalid %d; want %q, %q, %d\n%s",
			namesOf(s.policies), namesOf(fresh), s.source.Invalid(), inForce, recompiled, invalid, &s.log)
	}
}

// rest polls until one more would end the wait for the writer of a file that expect has seen change.
func (s *served) rest() {
	for range restTime/pollInterval - 2 {
		s.source.poll()
	}
}

func (s *served) expectLogged(text string, times int) {
	s.t.Helper()
	if got := strings.Count(s.log.String(), text); got != times {
		s.t.Errorf("%q is logged %d times, want %d\n%s", text, got, times, &s.log)
	}
}

var a1, a2, b1, b2, badA = policyText("a", 1), policyText("a", 2), policyText("b", 1), policyText("b", 2), policyText("a", -1)

func TestAFaultAtStartIsFatal(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "p.yaml", documents(badA, b1))
	for path, want := range map[string]string{"p.yaml": "p.yaml:7: default/a", "absent": "no such file", os.DevNull: "regular file"} {
		_, err := Open(path, slog.New(slog.DiscardHandler), func([]*policy.Policy) { t.Error("published despite a fault") })
		faults, _ := errors.AsType[Faults](err)
		expectFaults(t, faults, want)
	}
}

func TestAnEmptyFolderIsServedWithAWarning(t *testing.T) {
	s := serve(t, ".", nil)
	if s.policies == nil {
		t.Error("nothing was published")
	}
	s.expectLogged("found no policies", 1)
}

func TestOnlyWhatChangedIsCompiled(t *testing.T) {
	s := serve(t, "p.yaml", map[string]string{"p.yaml": documents(a1, b1)})
	write(t, "p.yaml", documents(a2, b1))
	s.expect("a b", "a", 0)
	write(t, "next", documents("# reordered\n", b1, a2))
	must(t, os.Rename("next", "p.yaml"))
	s.expect("a b", "", 0)
	s.expectLogged("loaded policies", 2)
	write(t, "p.yaml", b1)
	s.expect("a b", "", 0)
	s.rest()
	s.expect("b", "", 0)
	s.expectLogged("removed=default/a", 1)
	write(t, "p.yaml", "# "+strings.ReplaceAll(strings.TrimSpace(b1), "\n", "\n# ")+"\n")
	s.expect("b", "", 0)
	s.rest()
	s.expect("", "", 0)
}

func TestAWritersPauseDropsNothing(t *testing.T) {
	whole := "# Generated.\n" + documents(a1, header+"metadata: {name: b}\nspec:\n  limits:\n  - name: all\n    quota:\n      limit: 1000\n")
	s := serve(t, "p.yaml", map[string]string{"p.yaml": whole})
	before := s.policies
	for length := range len(whole) + 1 {
		write(t, "p.yaml", whole[:length])
		for range 3 {
			s.source.poll()
		}
		if !slices.Equal(s.policies, before) {
			t.Fatalf("the policies, now %q, changed at:\n%s", namesOf(s.policies), whole[:length])
		}
	}
	s.expect("a b", "", 0)
}

func TestOnlyTheLossOfTheFinalLineBreakDelaysAnEdit(t *testing.T) {
	s := serve(t, "p.yaml", map[string]string{"p.yaml": documents(a1, b1)})
	write(t, "p.yaml", strings.TrimSpace(documents(a2, b2)))
	s.expect("a b", "a", 0)
	s.rest()
	s.expect("a b", "b", 0)
	write(t, "p.yaml", strings.TrimSpace(documents(a2, b1)))
	s.expect("a b", "b", 0)
}

func TestEachRemovalThatAFaultHoldsUpIsLogged(t *testing.T) {
	s := serve(t, "p.yaml", map[string]string{"p.yaml": documents(a1, b1, policyText("c", 1))})
	write(t, "p.yaml", documents(badA, b1))
	s.expect("a b c", "", 2)
	s.expectLogged(`not found in it: default/c"`, 1)
	write(t, "p.yaml", badA)
	s.expect("a b c", "", 2)
	s.expectLogged(`not found in it: default/b, default/c"`, 1)
	write(t, "next", a1)
	must(t, os.Rename("next", "p.yaml"))
	s.expect("a", "", 0)
	s.expectLogged(`removed="default/b, default/c"`, 1)
}

func TestWhatIsSkippedIsLoggedOnce(t *testing.T) {
	s := serve(t, ".", map[string]string{"a.yaml": documents(a1, "kind: RateLimit\n")})
	s.expectLogged("other kinds: RateLimit", 1)
	write(t, "b.yaml.txt", b1)
	s.expect("a", "", 0)
	write(t, "a.yaml", documents(a2, "kind: RateLimit\n"))
	s.expect("a", "a", 0)
	s.expectLogged("b.yaml.txt", 1)
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	s := serve(t, "p.yaml", map[string]string{"p.yaml": a1})
	written := stat("p.yaml").ModTime()
	write(t, "p.yaml", a2)
	must(t, os.Chtimes("p.yaml", written, written))
	s.expect("a", "a", 0)
}

func TestAnInvalidEditKeepsTheLastValidSpec(t *testing.T) {
	s := serve(t, "p.yaml", map[string]string{"p.yaml": documents(a1, b1)})
	write(t, "p.yaml", documents(badA, b2))
	s.expect("a b", "b", 1)
	write(t, "p.yaml", documents(b1, badA, policyText("c", -1)))
	s.expect("a b", "b", 2)
	s.expectLogged("its last valid spec stays in force", 1)
	s.expectLogged("is not in force", 1)
	write(t, "p.yaml", documents(a1, b1))
	s.expect("a b", "", 0)
	s.expectLogged("valid again", 1)
}

func TestADamagedFileDropsNothing(t *testing.T) {
	whole := documents(a1, b1)
	s := serve(t, "p.yaml", map[string]string{"p.yaml": whole})
	for _, text := range []string{"", "\n", "# Limits f", "{ not YAML", "\x00\x00\x00"} {
		write(t, "p.yaml", text)
		s.expect("a b", "", 1)
	}
	must(t, os.Remove("p.yaml"))
	s.expect("a b", "", 1)
	s.expectLogged("no such file", 1)
	write(t, "p.yaml", documents("{ not YAML\n", b2))
	s.expect("a b", "b", 1)
}

func TestAFileCutInsideAPolicyDropsNothing(t *testing.T) {
	s := serve(t, "p.yaml", map[string]string{"p.yaml": documents(a1, b1)})
	for length := range len(a1) - 1 {
		write(t, "p.yaml", a1[:length])
		s.source.poll()
		s.source.poll()
		if got := namesOf(s.policies); got != "a b" || s.source.Invalid() == 0 {
			t.Fatalf("in force %q, invalid %d, after a cut to:\n%s", got, s.source.Invalid(), a1[:length])
		}
	}
}

func TestAGrowingFileIsLeftAloneAndHoldsUpNoOther(t *testing.T) {
	s := serve(t, ".", map[string]string{"a.yaml": a1, "b.yaml": b1})
	write(t, "b.yaml", documents(b1, policyText("c", 1)))
	for i := range maxPostponements + 1 {
		write(t, "a.yaml", strings.Repeat("# preamble\n", i+1))
		s.source.poll()
	}
	if got := namesOf(s.policies); got != "a b c" {
		t.Errorf("in force %q, want a b c", got)
	}
}

func TestFilesComeAndGo(t *testing.T) {
	s := serve(t, ".", map[string]string{"a.yaml": a1})
	write(t, "team/b.yaml", b1)
	s.expect("a b", "b", 0)
	must(t, os.Rename("a.yaml", "z.yaml"))
	s.expect("a b", "", 0)
	write(t, "copy.yaml", a2)
	s.expect("a b", "", 1)
	must(t, os.Remove("z.yaml"))
	s.expect("a b", "a", 0)
	write(t, "copy.yaml", badA)
	s.expect("a b", "", 1)
	must(t, os.Remove("copy.yaml"))
	s.expect("b", "", 0)
}

func TestTheFolderIsReplaced(t *testing.T) {
	s := serve(t, "live", map[string]string{"live/a.yaml": a1, "next/b.yaml": b1})
	must(t, os.RemoveAll("live"))
	s.expect("a", "", 1)
	must(t, os.Rename("next", "live"))
	s.expect("b", "b", 0)
}

func TestAConfigMapSwapsItsLink(t *testing.T) {
	for _, path := range []string{".", "p.yaml"} {
		t.Chdir(t.TempDir())
		write(t, "..1/p.yaml", a1)
		must(t, os.Symlink("..1", "..data"))
		must(t, os.Symlink("..data/p.yaml", "p.yaml"))
		s := open(t, path)

		write(t, "..2/p.yaml", a2)
		must(t, os.Symlink("..2", "..data_tmp"))
		must(t, os.Rename("..data_tmp", "..data"))
		must(t, os.RemoveAll("..1"))
		s.expect("a", "a", 0)
	}
}

func TestOneEditAmongThousands(t *testing.T) {
	texts := make([]string, 5000)
	for i := range texts {
		texts[i] = policyText(fmt.Sprintf("p%04d", i), 1)
	}
	s := serve(t, "p.yaml", map[string]string{"p.yaml": documents(texts...)})
	texts[1234] = policyText("p1234", 20)
	write(t, "p.yaml", documents(texts...))
	s.expect(namesOf(s.policies), "p1234", 0)
}

func TestRunReloadsUntilItsContextEnds(t *testing.T) {
	s := serve(t, "p.yaml", map[string]string{"p.yaml": a1})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s.source.publish = func(policies []*policy.Policy) {
		s.policies = policies
		cancel()
	}
	write(t, "p.yaml", documents(a1, b1))
	must(t, s.source.Run(ctx))
	if got := namesOf(s.policies); got != "a b" {
		t.Errorf("in force %q, want a b", got)
	}
}

func TestAnEmptyFileThatIsRenamedIntoPlaceRemovesItsPolicies(t *testing.T) {
	s := serve(t, "p.yaml", map[string]string{"p.yaml": a1, "next": ""})
	must(t, os.Rename("next", "p.yaml"))
	s.expect("a", "", 0)
	s.rest()
	s.expect("", "", 0)
}

func TestAFileThatIsMadeAnewAndWrittenLaterDropsNothing(t *testing.T) {
	s := serve(t, "p.yaml", map[string]string{"p.yaml": documents(a1, b1)})
	must(t, os.Rename("p.yaml", "p.yaml.bak"))
	for _, text := range []string{"", a1, documents(a1, b1)} {
		write(t, "p.yaml", text)
		s.expect("a b", "", 0)
	}
}
