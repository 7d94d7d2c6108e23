package policy

import (
	"math/rand/v2"
	"regexp/syntax"
	"strings"
	"testing"
)

func randomRegex(random *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	if depth == 0 {
		return pick("a", "b", "ab", "aaaa", "abab", "abba", "[ab]", ".", "^", "$", "(?i:aA)")
	}
	x, y := randomRegex(random, depth-1), randomRegex(random, random.IntN(depth))
	return pick(x+y, y+x, "("+x+"|"+y+")", "(?:"+x+")"+pick("*", "+", "?", "{5}", "{2,6}", "{3,}"), y+"[ab]"+pick("{9}", "{1,9}", "*")+x)
}

// mostThreads runs a program as the regexp package does, and returns the most states that waited for one character.
func mostThreads(program *syntax.Prog, text string, anywhere bool) (most int) {
	var next []uint32
	for at := range len(text) + 1 {
		if at == 0 || anywhere {
			next = append(next, uint32(program.Start))
		}
		live, seen, waiting := next, map[uint32]bool{}, 0
		for next = nil; len(live) > 0; live = live[1:] {
			if seen[live[0]] {
				continue
			}
			seen[live[0]] = true
			switch i := &program.Inst[live[0]]; {
			case i.Op == syntax.InstAlt:
				live = append(live, i.Out, i.Arg)
			case i.Op >= syntax.InstRune:
				if waiting++; at < len(text) && i.MatchRune(rune(text[at])) {
					next = append(next, i.Out)
				}
			case i.Op == syntax.InstEmptyWidth && syntax.EmptyOp(i.Arg) == syntax.EmptyBeginText && at > 0:
			case i.Op != syntax.InstMatch && i.Op != syntax.InstFail:
				live = append(live, i.Out)
			}
		}
		most = max(most, waiting)
	}
	return most
}

func TestNoTextMakesARegexWiderThanItsPrice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		source := randomRegex(random, 3)
		parsed, err := syntax.Parse(source, syntax.Perl|syntax.DotNL)
		if err != nil {
			t.Fatal(err)
		}
		program, _ := syntax.Compile(parsed.Simplify()) // it never fails
		for _, part := range []string{"a", "ab", "abba"} {
			for _, anywhere := range []bool{false, true} {
				width, _ := regexWidth(parsed, anywhere)
				if got := mostThreads(program, strings.Repeat(part, 40/len(part)), anywhere); got > width {
					t.Fatalf("%s has %d states at once on %s..., and a width of %d", source, got, part, width)
				}
			}
		}
	}
}
