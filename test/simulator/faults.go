package simulator

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

// Forever is a hang that ends only when the client gives up.
const Forever = 1000 * time.Hour

// Fault spoils the calls that match it. When several match, the oldest applies.
type Fault struct {
	Method      string  // empty matches all
	Path        string  // a path.Match pattern without /1.3 or a trailing slash, such as /server/*/stop; empty matches all
	Zone        string  // the zone that a creation asks for; empty matches all
	Body        string  // text in the request's body, such as the name of a plan; empty matches all
	Times       int     // 0 is until cleared
	Probability float64 // for each matching call, drawn from Config.Seed; 0 is always
	After       bool    // the action takes effect first, and only its answer is spoiled

	Hang       time.Duration // a wait before whatever else happens; alone, it makes a slow call
	Drop       bool          // the connection closes with no answer
	Status     int           // an error to answer with, with Code and in Format
	Code       string
	Format     Format
	RetryAfter time.Duration // rounded up to seconds
	Oversize   int           // bytes of padding in the answer
}

type fault struct {
	Fault
	hits int
}

func (f Fault) matches(call *Call) bool {
	if !call.matches(f.Method, f.Path) || !strings.Contains(call.Body, f.Body) {
		return false
	}
	var body struct {
		Server struct {
			Zone string `json:"zone"`
		} `json:"server"`
	}
	return f.Zone == "" || json.Unmarshal([]byte(call.Body), &body) == nil && body.Server.Zone == f.Zone
}

func (f Fault) replacesAnswer() bool { return f.Drop || f.Status != 0 }

func (f Fault) reply() reply {
	return errorReply(&apiError{Refusal{f.Status, cmp.Or(f.Code, "SERVICE_ERROR")}, http.StatusText(f.Status) + ".", f.Format})
}

// Inject adds a fault and returns the function that clears it.
func (s *Simulator) Inject(spec Fault) func() {
	if _, err := path.Match(spec.Path, ""); err != nil {
		panic("simulator: bad fault path " + spec.Path)
	}
	defer s.lock()()
	added := &fault{Fault: spec}
	s.faults = append(s.faults, added)
	return func() {
		defer s.lock()()
		s.faults = slices.DeleteFunc(s.faults, func(f *fault) bool { return f == added })
	}
}

// Forbid is the fault of credentials that lack the permission for an endpoint.
func (s *Simulator) Forbid(method, pattern string) func() {
	return s.Inject(Fault{Method: method, Path: pattern, Status: http.StatusForbidden, Code: "ACTION_FORBIDDEN"})
}

// ClearFaults removes every fault, those of Forbid too.
func (s *Simulator) ClearFaults() {
	defer s.lock()()
	s.faults = nil
}

// FaultsInjected counts the calls that a fault has spoiled.
func (s *Simulator) FaultsInjected() int {
	defer s.lock()()
	return s.injected
}

// receive logs the call and picks its fault, which is the zero Fault for a healthy call.
func (s *Simulator) receive(call *Call) Fault {
	defer s.lock()()
	call.Time = s.now
	s.calls = append(s.calls, call)
	for _, f := range s.faults {
		if !f.matches(call) || f.Times > 0 && f.hits >= f.Times || f.Probability > 0 && s.random.Float64() >= f.Probability {
			continue
		}
		f.hits++
		s.injected++
		call.Faulted = true
		return f.Fault
	}
	return Fault{}
}
