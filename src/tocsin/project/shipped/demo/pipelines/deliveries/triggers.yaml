triggers:
- name: supplier files
  tags: [logistics]
  file_arrival:
    url: landing/
    include: "*.csv"
