triggers:
- name: supplier files
  tags: [stock]
  file_arrival:
    url: landing/
    include: "*.csv"
