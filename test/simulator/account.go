package simulator

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Quota names a limit as GET /account does.
type Quota string

// The quotas that the simulator enforces. Memory is in MiB and storage in GiB.
const (
	QuotaCores           Quota = "cores"
	QuotaMemory          Quota = "memory"
	QuotaGPUs            Quota = "gpus"
	QuotaPublicIPv4      Quota = "public_ipv4"
	QuotaPublicIPv6      Quota = "public_ipv6"
	QuotaStorageMaxIOPS  Quota = "storage_maxiops"
	QuotaStorageStandard Quota = "storage_standard"
	QuotaStorageHDD      Quota = "storage_hdd"
	QuotaStorageTotal    Quota = "storage_total"
	QuotaSmallestStarter Quota = "cloud_server_starter_1xcpu_1gb_plans"
	QuotaSmallestDev     Quota = "cloud_server_dev_1xcpu_1gb_10gb_plans"
)

// Unlimited is a quota that the account shows as null.
const Unlimited = -1

// Quotas are the account's limits, or its use of them.
type Quotas map[Quota]int

// RealQuotas are the limits that one live account reported in November 2026.
func RealQuotas() Quotas {
	return Quotas{
		QuotaCores: 100, QuotaMemory: 307200, QuotaGPUs: 1, QuotaPublicIPv4: 20, QuotaPublicIPv6: 100, QuotaStorageMaxIOPS: 10240,
		QuotaStorageStandard: 10240, QuotaStorageHDD: 10240, QuotaStorageTotal: 30720, QuotaSmallestStarter: 5, QuotaSmallestDev: 2,
	}
}

func generousQuotas() Quotas {
	quotas := RealQuotas()
	for quota := range quotas {
		quotas[quota] *= 5000
	}
	return quotas
}

// SetQuota changes one limit. Resources already over it stay.
func (s *Simulator) SetQuota(quota Quota, limit int) {
	s.Configure(func(c *Config) { c.Quotas[quota] = limit })
}

// SetCredits sets the balance, which the bill does not draw on. At zero, or at Config.MaxDebt below it, every server
// stops and none can start.
func (s *Simulator) SetCredits(credits float64) {
	defer s.lock()()
	s.credits = credits
	for _, srv := range s.servers {
		if s.checkCredits() != nil && srv.State != StatePendingDelete {
			s.setState(srv, StateStopped)
		}
	}
}

func (s *Simulator) checkCredits() error {
	if s.credits > -s.config.MaxDebt {
		return nil
	}
	return refuse(http.StatusPaymentRequired, "INSUFFICIENT_CREDITS", "There are not enough credits to perform the requested action.")
}

func (q Quotas) addServer(srv *server) {
	q[QuotaCores] += srv.Cores
	q[QuotaMemory] += srv.MemoryMiB
	q[QuotaGPUs] += srv.GPUs
	q[QuotaPublicIPv4] += len(srv.publicAddresses(ipv4))
	q[QuotaPublicIPv6] += len(srv.publicAddresses(ipv6))
	q[Quota("cloud_server_"+strings.ToLower(strings.ReplaceAll(srv.Plan, "-", "_"))+"_plans")]++
}

func (q Quotas) addDisk(d *disk) {
	if !d.public && d.Type != DiskBackup {
		q[Quota("storage_"+d.Tier)] += d.SizeGB
		q[QuotaStorageTotal] += d.SizeGB
	}
}

func (s *Simulator) usage() Quotas {
	used := Quotas{}
	for _, srv := range s.servers {
		used.addServer(srv)
	}
	for _, d := range s.disks {
		used.addDisk(d)
	}
	return used
}

func (s *Simulator) checkQuotas(wanted Quotas) error {
	used := s.usage()
	for _, quota := range slices.Sorted(maps.Keys(wanted)) {
		limit, limited := s.config.Quotas[quota]
		if !limited || limit == Unlimited || wanted[quota] == 0 || used[quota]+wanted[quota] <= limit {
			continue
		}
		refusal := map[Quota]Refusal{
			QuotaCores: {Code: "SERVER_CORE_LIMIT_REACHED"}, QuotaMemory: {Code: "SERVER_MEMORY_LIMIT_REACHED"},
			QuotaPublicIPv4: {Code: "SERVER_IP_LIMIT_REACHED"}, QuotaPublicIPv6: {Code: "SERVER_IP_LIMIT_REACHED"},
			QuotaStorageMaxIOPS: {Code: "MAXIOPS_STORAGE_LIMIT_REACHED"}, QuotaStorageStandard: {Code: "STANDARD_STORAGE_LIMIT_REACHED"},
			QuotaStorageHDD: {Code: "HDD_STORAGE_LIMIT_REACHED"}, QuotaStorageTotal: {Code: "STORAGE_LIMIT_REACHED"},
			QuotaGPUs: cmp.Or(s.config.Facts.GPUQuotaRefusal, Refusal{Code: "GPU_LIMIT_REACHED"}),
		}[quota]
		return cmp.Or(refusal, s.config.Facts.PlanQuotaRefusal).or(http.StatusForbidden, "PLAN_LIMIT_REACHED", "The account's limit of %d %s has been reached.", limit, quota)
	}
	return nil
}

func (s *Simulator) getAccount(request) (reply, error) {
	limits := object{"firewall_rules": nil}
	for quota, limit := range s.config.Quotas {
		limits[string(quota)] = limit
		if limit == Unlimited {
			limits[string(quota)] = nil
		}
	}
	account := object{"credits": s.credits, "username": cmp.Or(s.config.Username, "simulated"), "resource_limits": limits}
	if s.config.Trial {
		account["trial_mode"] = 1
	}
	if s.config.MaxDebt > 0 {
		account["max_debt"] = s.config.MaxDebt
	}
	return ok(object{"account": account})
}

func (s *Simulator) getUsage(request) (reply, error) {
	used, usage := s.usage(), object{}
	for quota := range s.config.Quotas {
		usage[string(quota)] = used[quota]
	}
	return ok(usage)
}
