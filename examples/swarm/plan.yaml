# Three sandboxed skills analyse sales.csv. It needs no model and no key:
#   cordon swarm run examples/swarm/plan.yaml
goal: Find the region whose sales need attention
strategy: merge
budget: 5000

files:
  sales: sales.csv

agents:
  - name: data_analyst
    skill: ./skills/sales-figures
    required: true

  - name: risk_assessor
    skill: ./skills/data-checks
    required: true

  - name: strategy_advisor
    skill: ./skills/sales-advice
    needs: [data_analyst, risk_assessor]
    required: true
