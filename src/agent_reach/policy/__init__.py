"""Who may do what: roles, rules, approvals and quotas."""
