package simulator

import "time"

// Absent is what Misreport says of a server that lists leave out and that calls do not find.
const Absent = "absent"

// misreport is a wrong answer about one server. Nothing shows that UpCloud gives any, and nothing that it never does.
type misreport struct {
	state string
	until time.Time
}

// Misreport has lists and lookups give a state, or Absent, for a while. The server itself goes on as it was.
func (s *Simulator) Misreport(uuid, state string, duration time.Duration) error {
	return s.withServer(uuid, func(srv *server) error {
		srv.misreport = misreport{state: state, until: s.now.Add(duration)}
		return nil
	})
}

func (srv *server) reported(now time.Time) string {
	if now.Before(srv.misreport.until) {
		return srv.misreport.state
	}
	return srv.State
}
