package syntax

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Unmasked returns an edited text with its passwords back. It was edited from Masked(original), and only a line that is unchanged gets them.
func Unmasked(edited, original string) (string, error) {
	plain, shown, typed := strings.Split(original, "\n"), strings.Split(Masked(original), "\n"), strings.Split(edited, "\n")
	hiding := map[string][]int{} // the numbers of the lines that were shown so
	for i, line := range shown {
		if line != plain[i] {
			hiding[line] = append(hiding[line], i)
		}
	}
	restored := slices.Clone(typed)
	for i, line := range typed {
		if len(hiding[line]) == 0 {
			continue
		}
		from, sure := origin(typed, i, shown, plain, hiding[line])
		if !sure {
			return "", refusal(i, "several lines were shown like this one, and *** hides something else in each: type this one in full")
		}
		restored[i] = plain[from]
	}
	text, garbled := strings.Join(restored, "\n"), !utf8.ValidString(original)
	for i, masked := range strings.Split(Masked(text), "\n") {
		kept := restored[i] != typed[i]
		exposed := kept && masked != typed[i] // a line that has been moved may no longer hide its password
		starsForPassword := !kept && strings.Count(blank(typed[i]), "***") < strings.Count(typed[i], "***") && !strings.Contains(original, typed[i])
		switch {
		case exposed || starsForPassword:
			return "", refusal(i, "*** stands for a password only in a line that is left as it was: type the password again")
		case garbled && strings.Contains(typed[i], "\uFFFD"):
			return "", refusal(i, "\uFFFD stands for a byte of the file that is not UTF-8, and saving would lose it: type that character again")
		}
	}
	return text, nil
}

func refusal(index int, message string) error {
	return &Error{Line: index + 1, Column: 1, Kind: Invalid, Message: message}
}

// origin tells by its neighbours which of the lines that were shown alike is typed[i]. It is sure only if no other text fits as well, or better on one side.
func origin(typed []string, i int, shown, plain []string, alike []int) (from int, sure bool) {
	type fit struct{ above, below int }
	fits := map[int]fit{}
	from = alike[0]
	for _, j := range alike {
		fits[j] = fit{agreeing(typed, i, shown, j, -1), agreeing(typed, i, shown, j, +1)}
		if fits[j].above+fits[j].below > fits[from].above+fits[from].below {
			from = j
		}
	}
	best := fits[from]
	return from, !slices.ContainsFunc(alike, func(j int) bool {
		return plain[j] != plain[from] && (fits[j] == best || fits[j].above > best.above || fits[j].below > best.below)
	})
}

// agreeing counts the lines in which a and b agree, from a[i] and b[j] on. Blank ones tell nothing.
func agreeing(a []string, i int, b []string, j, step int) (n int) {
	for ; i >= 0 && j >= 0 && i < len(a) && j < len(b) && a[i] == b[j]; i, j = i+step, j+step {
		if strings.TrimSpace(a[i]) != "" {
			n++
		}
	}
	return n
}
